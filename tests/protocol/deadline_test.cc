// Deadlines on their way from the client's clock to the server's.

#include "tests/protocol/scripted_peer.h"

namespace darpc::internal::harness {
namespace {

using ClientDeadlineTest = ScriptedServer;

TEST_F(ClientDeadlineTest, RequestCarriesTheTimeLeftWhenItIsSent) {
  settings_.queue_depth = 1;
  Connect();
  const TestClient::Call& first = client_->StartCall();
  client_->StartCall("", After(env_.Now(), absl::Milliseconds(50)));
  Read();
  env_.Run(absl::Milliseconds(20));
  Send({Reply(first.ticket)});
  EXPECT_EQ(Read(), Frames{TimedRequest(Nth(2), env_.Now(), absl::Milliseconds(30))});
}

TEST_F(ClientDeadlineTest, DeadlineLongPastLeavesNoTime) {
  Connect();
  client_->StartCall("", TimePoint::min());
  EXPECT_EQ(Read(), Frames{TimedRequest(Nth(1), env_.Now(), absl::ZeroDuration())});
}

class ServerDeadlineTest : public ScriptedClient {
 protected:
  static constexpr absl::Duration kTimeout = absl::Milliseconds(50);

  void Connect() {
    ScriptedClient::Connect(ClientTime());
    EchoAtOnce();
  }

  TimePoint ClientTime() const { return env_.Now() + absl::ToChronoNanoseconds(skew_); }

  // Sends a request, which then lies unread for `unread`. Returns the time that its handler had
  // left, or zero if it did not run.
  absl::Duration TimeLeftAfter(absl::Duration unread) {
    const size_t before = server_->calls().size();
    Post({TimedRequest(Nth(++requests_), ClientTime(), kTimeout)});
    env_.Jump(unread);
    answers_ = Read();
    if (server_->calls().size() == before) return absl::ZeroDuration();
    return absl::FromChrono(server_->calls().back().deadline - env_.Now());
  }

  // Both clocks move on, with the server's Loop awake.
  void Idle() { env_.Run(absl::Milliseconds(10)); }

  absl::Duration skew_;  // How far the client's clock is ahead.
  int requests_ = 0;
  Frames answers_;
};

TEST_F(ServerDeadlineTest, RequestWithoutADeadlineHasNone) {
  Connect();
  Send({Request(Nth(1))});
  EXPECT_EQ(server_->calls().at(0).deadline, kNever);
}

TEST_F(ServerDeadlineTest, TimeSpentUnreadCountsWhateverTheOffset) {
  for (const int hours : {0, 1000, -1000}) {
    skew_ = absl::Hours(hours);
    owed_ = 0;
    Connect();
    EXPECT_EQ(TimeLeftAfter(absl::ZeroDuration()), kTimeout);
    EXPECT_EQ(TimeLeftAfter(absl::Milliseconds(20)), absl::Milliseconds(30));
  }
}

TEST_F(ServerDeadlineTest, StallBeforeTheRequestWasSentDoesNotCount) {
  Connect();
  env_.Jump(absl::Seconds(10));
  EXPECT_EQ(TimeLeftAfter(absl::Milliseconds(20)), absl::Milliseconds(30));
}

TEST_F(ServerDeadlineTest, ExpiredRequestIsRefusedUnrun) {
  Connect();
  EXPECT_EQ(TimeLeftAfter(kTimeout - absl::Nanoseconds(1)), absl::Nanoseconds(1));
  TimeLeftAfter(kTimeout);
  EXPECT_EQ(server_->calls().size(), 1);
  EXPECT_EQ(answers_,
            Frames{Refusal(Nth(2), absl::DeadlineExceededError(
                                       "the deadline passed before the handler's turn"))});
}

TEST_F(ServerDeadlineTest, DriftInEitherDirectionDoesNotAddUp) {
  Connect();
  for (const absl::Duration drift : {absl::Milliseconds(-1), absl::Milliseconds(1)}) {
    for (int i = 0; i < 100; ++i) {
      Idle();
      skew_ += drift;
      ASSERT_LE(kTimeout - TimeLeftAfter(absl::ZeroDuration()), absl::Milliseconds(1));
    }
  }
}

TEST_F(ServerDeadlineTest, ClientClockThatJumpsBackExpiresNothing) {
  Connect();
  Idle();
  skew_ -= absl::Hours(1);
  EXPECT_GE(TimeLeftAfter(absl::ZeroDuration()), kTimeout - absl::Milliseconds(1));
}

TEST_F(ServerDeadlineTest, ClientClockThatJumpsAheadGainsNothingAndIsLearnt) {
  Connect();
  skew_ += absl::Hours(1);
  EXPECT_EQ(TimeLeftAfter(absl::ZeroDuration()), kTimeout);
  EXPECT_EQ(TimeLeftAfter(absl::Milliseconds(20)), absl::Milliseconds(30));
}

TEST_F(ServerDeadlineTest, ExtremeTimesNeitherOverflowNorRevive) {
  Connect();
  Send({TimedRequest(Nth(1), TimePoint::min(), absl::InfiniteDuration()),
        TimedRequest(Nth(2), TimePoint::max(), -absl::InfiniteDuration())});
  ASSERT_EQ(server_->calls().size(), 1);
  EXPECT_EQ(server_->calls()[0].deadline, kNever);
}

}  // namespace
}  // namespace darpc::internal::harness
