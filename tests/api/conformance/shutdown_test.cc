// Stopping a server.

#include <thread>

#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

class Shutdown : public NetworkTest {};
DARPC_INSTANTIATE(Shutdown, AlsoGrpc(AlsoTls(NetworksInEveryMode())));

TEST_P(Shutdown, CallsInFlightFinishAndNewOnesDoNotRun) {
  Start();
  Future<Note> in_flight = stub_->Hold(Numbered(1));
  HeldCall held = service_.TakeHeld();
  server_->Shutdown(kWaitLimit);
  EXPECT_EQ(ConnectFailureOf(Connect().status()), ConnectFailure::kNobodyListening);
  ASSERT_TRUE(channel_->WaitForState(ChannelState::kUnavailable, kWaitLimit));
  const absl::Status refused = stub_->Echo({}).Get().status();
  EXPECT_TRUE(Is(refused, Code::kUnavailable));
  EXPECT_FALSE(MayHaveRun(refused));

  EXPECT_FALSE(server_->Wait(absl::Milliseconds(1)));
  EXPECT_FALSE(held.context->cancelled());
  held.Answer();
  EXPECT_EQ(Must(in_flight.Get()).number(), 1);
  EXPECT_TRUE(server_->Wait(kWaitLimit));
}

TEST_P(Shutdown, RequestThatCrossesTheGoAwayIsKnownNotToHaveRun) {
  Start();
  Signal release;
  Future<Note> blocker = FreezeCore(release);
  server_->Shutdown(kWaitLimit);
  std::vector<Future<Note>> calls(100);
  // Each takes a slot, so that they cannot all be there by the time that the core is free.
  for (auto& call : calls) call = stub_->Echo(Numbered(0, std::string(3000, 'x')));
  release.Raise();
  EXPECT_TRUE(IsOk(blocker.Get()));

  int answered = 0;
  for (auto& call : calls) {
    const absl::Status status = call.Get().status();
    answered += status.ok();
    EXPECT_TRUE(status.ok() || !MayHaveRun(status)) << status;
  }
  EXPECT_LT(answered, 100);
  EXPECT_EQ(service_.runs(), 1 + answered);
}

TEST_P(Shutdown, EndOfGraceCancelsAndASecondCallShortensIt) {
  const LogCapture log;
  server_options_.stall_warning = absl::Milliseconds(1);
  Start();
  Future<Note> call = stub_->Hold({});
  HeldCall held = service_.TakeHeld();
  server_->Shutdown(absl::InfiniteDuration());
  server_->Shutdown(absl::Milliseconds(5));
  server_->Shutdown(absl::InfiniteDuration());
  EXPECT_TRUE(Is(call.Get(), Code::kUnavailable, "the server has shut down"));
  EXPECT_TRUE(Eventually([&] { return held.told_of_cancel->load(); }));
  EXPECT_TRUE(Eventually([&] { return log.Has("cancelled call of darpc.test.Probe/Hold"); }));
  held.Answer();
  EXPECT_TRUE(server_->Wait(kWaitLimit));
}

TEST_P(Shutdown, DestructorWaitsForHandlers) {
  server_options_.shutdown_grace = absl::ZeroDuration();
  Start();
  Future<Note> call = stub_->Hold({});
  Signal answering;
  const std::jthread slow([&, held = service_.TakeHeld()]() mutable {
    EXPECT_TRUE(Eventually([&] { return held.context->cancelled(); }));
    absl::SleepFor(absl::Milliseconds(10));
    answering.Raise();
    held.Answer();
  });
  server_.reset();
  EXPECT_TRUE(answering.raised());
}

TEST_P(Shutdown, AnyNumberOfThreadsStopAndWait) {
  server_options_.threads = 2;
  Start();
  std::vector<std::jthread> threads;
  for (int i = 0; i < 3; ++i) {
    threads.emplace_back([&] { EXPECT_TRUE(server_->Wait()); });
    threads.emplace_back([&] { server_->Shutdown(); });
  }
}

TEST_P(Shutdown, HandlerShutsItsServerDownAndIsStillAnswered) {
  Start();
  service_.SetScript([this](Context&, const Note&, Note&) {
    server_->Shutdown();
    EXPECT_FALSE(server_->Wait());
    return absl::OkStatus();
  });
  EXPECT_TRUE(IsOk(stub_->Script({}).Get()));
  EXPECT_TRUE(server_->Wait(kWaitLimit));
}

TEST_P(Shutdown, HandlerDestroysItsServer) {
  auto alive = std::make_shared<int>();
  const std::weak_ptr<int> options_alive = alive;
  server_options_.hooks.open = [token = std::move(alive)](Connection&) {};
  Start();
  server_options_.hooks = {};
  Signal destroyed;
  service_.SetScript([&](Context&, const Note&, Note&) {
    server_.reset();
    destroyed.Raise();
    return absl::OkStatus();
  });
  EXPECT_TRUE(IsOk(stub_->Script({}).Get()));
  EXPECT_TRUE(destroyed.Await());
  EXPECT_TRUE(Eventually([&] { return options_alive.expired(); }));
}

TEST_P(Shutdown, HooksPairUpWhenItMeetsConnectionsBeingAccepted) {
  if (speaks_grpc()) GTEST_SKIP() << "the hooks wait for a gRPC client's first call";
  std::atomic<int> opened = 0;
  std::atomic<int> closed = 0;
  server_options_.hooks.open = [&](Connection&) { ++opened; };
  server_options_.hooks.close = [&](Connection&, const absl::Status&) { ++closed; };
  channel_options_.lazy = true;
  for (int round = 0; round < 6; ++round) {
    Serve();
    const std::vector<Channel> channels = {Must(Connect()), Must(Connect()), Must(Connect())};
    if (round > 0) channels[round % 3].WaitForState(ChannelState::kReady, kWaitLimit);
    StopServer();
    EXPECT_EQ(opened, closed);
  }
  EXPECT_GE(opened, 5);
}

}  // namespace
}  // namespace darpc::test
