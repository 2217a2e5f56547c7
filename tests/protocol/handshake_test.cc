// The hello and the welcome.

#include "tests/protocol/scripted_peer.h"

namespace darpc::internal::harness {
namespace {

using ClientHandshakeTest = ScriptedServer;
using ServerHandshakeTest = ScriptedClient;

TEST_F(ClientHandshakeTest, HelloCarriesTheGreetingAndTheTime) {
  ASSERT_TRUE(IsOk(Start("good day")));
  EXPECT_EQ(Read(), Frames{Hello("good day", env_.Now(), kWithAllFeatures)});
  EXPECT_FALSE(client_->ready());
}

TEST_F(ClientHandshakeTest, LargestGreetingFits) {
  const std::string greeting(SlotCapacity(config_.slot_size), 'g');
  ASSERT_TRUE(IsOk(Start(greeting)));
  EXPECT_EQ(Read(), Frames{Hello(greeting, env_.Now(), kWithAllFeatures)});
}

TEST_F(ClientHandshakeTest, LargerGreetingIsRefusedWithTheCure) {
  const std::string greeting(SlotCapacity(config_.slot_size) + 1, 'g');
  EXPECT_TRUE(Is(Start(greeting), Code::kInvalidArgument, "raise link.slot_size"));
  EXPECT_EQ(Read(), Frames{});
}

TEST_F(ClientHandshakeTest, ServerLowersTheQueueDepth) {
  ASSERT_TRUE(IsOk(Start()));
  Send({Welcome(2)});
  EXPECT_EQ(client_->endpoint().queue_depth(), 2);
}

TEST_F(ClientHandshakeTest, ServerCannotRaiseTheQueueDepth) {
  ASSERT_TRUE(IsOk(Start()));
  Send({Welcome(UINT32_MAX)});
  EXPECT_EQ(client_->endpoint().queue_depth(), settings_.queue_depth);
}

TEST_F(ClientHandshakeTest, UnknownFeaturesAndFieldsInTheWelcomeAreIgnored) {
  ASSERT_TRUE(IsOk(Start()));
  Send({{FrameType::kWelcome,
         0,
         {},
         Fields(UINT32_MAX, uint32_t{4}, uint16_t{0}, uint16_t{1}) + "more"}});
  EXPECT_TRUE(client_->ready());
}

TEST_F(ClientHandshakeTest, CloseInsteadOfWelcomeIsARejectionWithItsReason) {
  ASSERT_TRUE(IsOk(Start()));
  Send({Close({}, absl::PermissionDeniedError("not you"))});
  EXPECT_TRUE(Is(client_->retired(), Code::kPermissionDenied, "rejected by the server: not you"));
  EXPECT_EQ(ConnectFailureOf(client_->retired()), ConnectFailure::kRejected);
  EXPECT_TRUE(client_->gone());
}

TEST_F(ServerHandshakeTest, ServerIsSilentUntilGreeted) {
  Start();
  env_.Run(kHandshakeTimeout / 2);
  EXPECT_EQ(ReadSlots(), Slots{});
  Send({Hello("good day")});
  EXPECT_EQ(server_->greeting(), "good day");
  EXPECT_EQ(Read(), Frames{Welcome(settings_.queue_depth)});
}

TEST_F(ServerHandshakeTest, RejectedClientHearsWhyAndRunsNothing) {
  Start();
  server_->verdict = absl::PermissionDeniedError("not you");
  Send({Hello(), Request(Nth(1))});
  EXPECT_EQ(Read(), Frames{Close({}, server_->verdict)});
  EXPECT_TRUE(server_->calls().empty());
}

TEST_F(ServerHandshakeTest, ClientThatDoesNotGreetIsDroppedAtTheTimeout) {
  Start();
  env_.Run(kHandshakeTimeout - absl::Milliseconds(1));
  EXPECT_TRUE(IsOk(server_->closing()));
  env_.Run(absl::Milliseconds(1));
  EXPECT_TRUE(Is(server_->closing(), Code::kDeadlineExceeded, "did not greet in time"));
  EXPECT_TRUE(server_->gone());
  EXPECT_EQ(ReadSlots(), Slots{});
}

TEST_F(ServerHandshakeTest, OtherTrafficDoesNotPutOffTheTimeout) {
  Start();
  env_.Run(kHandshakeTimeout / 2);
  Send({{FrameType::kFirstOptional}});
  env_.Run(kHandshakeTimeout / 2);
  EXPECT_TRUE(server_->gone());
}

TEST_F(ServerHandshakeTest, GreetingEndsTheTimeout) {
  Connect();
  env_.Run(2 * kHandshakeTimeout);
  EXPECT_TRUE(IsOk(server_->closing()));
}

}  // namespace
}  // namespace darpc::internal::harness
