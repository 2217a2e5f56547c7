// Who polls for a channel: one of the library's threads, or the application.

#include <poll.h>

#include <fstream>
#include <thread>

#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

class WhoPolls : public NetworkTest {
 protected:
  static void NoteThread(Future<Note> call, Record<std::thread::id>& threads) {
    call.Then([&threads](const absl::StatusOr<Note>&) { threads.Add(std::this_thread::get_id()); });
  }

  void StartPassive() {
    channel_options_.poller = &poller_.emplace(Must(Poller::Create()));
    Start();
  }

  bool IsReadable(absl::Duration wait) const {
    pollfd watched = {poller_->fd(), POLLIN, 0};
    return poll(&watched, 1, static_cast<int>(absl::ToInt64Milliseconds(wait))) == 1;
  }
};
DARPC_INSTANTIATE(WhoPolls, AlsoGrpc(Networks()));

TEST_P(WhoPolls, ActiveCallerNeverRunsACallback) {
  channel_options_.mode = ClientMode::kActive;
  Start();
  Record<std::thread::id> threads;
  for (int i = 0; i < 20; ++i) {
    NoteThread(stub_->Echo({}), threads);
    EXPECT_TRUE(Echoes(*channel_));
  }
  for (const std::thread::id id : threads.Await(20)) EXPECT_NE(id, std::this_thread::get_id());
}

TEST_P(WhoPolls, BusyActiveThreadSleepsOnceItsLastChannelHasClosed) {
  channel_options_.mode = ClientMode::kActive;
  channel_options_.poll.mode = Polling::kBusy;
  Start();
  Record<pid_t> thread;
  stub_->Hold({}).Then([&](const absl::StatusOr<Note>&) { thread.Add(gettid()); });
  service_.TakeHeld().Answer();
  const std::string stat = "/proc/self/task/" + std::to_string(thread.Await(1).at(0)) + "/stat";
  Disconnect();
  int asleep_in_a_row = 0;
  EXPECT_TRUE(Eventually([&] {
    std::string line;
    std::getline(std::ifstream(stat), line);
    asleep_in_a_row = line.find("(darpc-active) S") != std::string::npos ? asleep_in_a_row + 1 : 0;
    return asleep_in_a_row == 20;
  }));
}

TEST_P(WhoPolls, PassiveChannelGetsOnOnlyWhileItsCallerWaits) {
  channel_options_.mode = ClientMode::kPassive;
  Start();
  Record<std::thread::id> threads;
  NoteThread(stub_->Echo({}), threads);
  ASSERT_TRUE(Eventually([&] { return service_.runs() == 1; }));
  absl::SleepFor(absl::Milliseconds(30));
  EXPECT_TRUE(threads.items().empty());
  EXPECT_TRUE(Echoes(*channel_));
  EXPECT_EQ(threads.items(), std::vector{std::this_thread::get_id()});
}

TEST_P(WhoPolls, DescriptorIsReadableForAReplyAndQuietAfterIt) {
  StartPassive();
  Record<std::thread::id> threads;
  NoteThread(stub_->Hold({}), threads);
  HeldCall held = service_.TakeHeld();
  while (IsReadable(absl::Milliseconds(20))) poller_->Poll();
  EXPECT_TRUE(threads.items().empty());

  held.Answer();
  while (threads.items().empty() && IsReadable(kWaitLimit / 20)) poller_->Poll();
  EXPECT_EQ(threads.items(), std::vector{std::this_thread::get_id()});
}

TEST_P(WhoPolls, ChannelsShareOnePollerInAnEdgeTriggeredEpoll) {
  StartPassive();
  const ProbeRpc::Stub other(Must(Connect()));
  const EpollThread application(*poller_, EPOLLIN | EPOLLET);
  Record<std::thread::id> threads;
  for (size_t calls = 3; calls <= 30; calls += 3) {
    NoteThread(stub_->Echo({}), threads);
    NoteThread(other.Echo({}), threads);
    NoteThread(other.Hold({}, {.timeout = absl::Milliseconds(2)}), threads);
    ASSERT_EQ(threads.Await(calls).size(), calls);
  }
  EXPECT_EQ(threads.items(), std::vector(30, application.id()));
}

// Each reply arrives a little later after the last round, so that some meet the poller as it arms.
TEST_P(WhoPolls, EdgeTriggeredEpollMissesNoReplyWheneverItArrives) {
  channel_options_.liveness_timeout = server_options_.probe_interval = absl::Hours(1);
  StartPassive();
  service_.SetScript([](Context&, const Note& request, Note&) {
    for (const absl::Time end = absl::Now() + absl::Nanoseconds(request.number());
         absl::Now() < end;) {
    }
    return absl::OkStatus();
  });
  const ProbeRpc::Stub other(Must(Connect()));
  const EpollThread application(*poller_, EPOLLIN | EPOLLET);
  Record<std::thread::id> threads;
  for (size_t round = 1; round <= 200; ++round) {
    NoteThread(other.Echo({}), threads);
    NoteThread(stub_->Script(Numbered(1'000'000 + round * 500)), threads);
    ASSERT_EQ(threads.Await(2 * round).size(), 2 * round);
  }
}

TEST_P(WhoPolls, IdlePassiveChannelFindsARestartedServer) {
  StartPassive();
  EXPECT_TRUE(Echoes(*channel_));
  Serve(StopServer());
  absl::SleepFor(absl::Milliseconds(300));
  EXPECT_TRUE(Echoes(*channel_));
}

TEST_P(WhoPolls, ClosingAPassiveChannelHangsUpAndRunsItsCallbacks) {
  Signal closed;
  server_options_.hooks.close = [&](Connection&, const absl::Status&) { closed.Raise(); };
  service_.DropWhenCancelled();
  channel_options_.mode = ClientMode::kPassive;
  Start();
  Record<std::thread::id> threads;
  NoteThread(stub_->Hold({}), threads);
  channel_->Close();
  EXPECT_EQ(threads.items().size(), 1);
  EXPECT_TRUE(closed.Await());
  StopServer();
}

TEST_P(WhoPolls, DyingPollerEndsItsChannelsCalls) {
  StartPassive();
  Record<absl::Status> outcomes;
  stub_->Hold({}).Then([&](const absl::StatusOr<Note>& reply) { outcomes.Add(reply.status()); });
  Future<Note> unawaited = stub_->Hold({});
  poller_.reset();
  EXPECT_TRUE(Is(outcomes.items().at(0), Code::kCancelled));
  EXPECT_TRUE(Is(unawaited.Get(), Code::kCancelled));
  EXPECT_TRUE(Is(stub_->Echo({}).Get(), Code::kCancelled));
  EXPECT_EQ(channel_->state(), ChannelState::kClosed);
}

}  // namespace
}  // namespace darpc::test
