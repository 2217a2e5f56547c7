// The server's memory budget, and the frames by which it holds a client back.

#include <filesystem>
#include <fstream>

#include "src/base/memory_limit.h"
#include "tests/protocol/scripted_peer.h"

namespace darpc::internal::harness {
namespace {

constexpr uint32_t kLarge = 300'000;
constexpr size_t kBudget = size_t{1} << 20;

class ServerBackpressureTest : public ScriptedClient {
 protected:
  ServerBackpressureTest() {
    settings_.max_message_size = INT32_MAX;
    settings_.probe_interval = absl::Hours(1);
    settings_.budget = std::make_shared<MemoryBudget>(kBudget);
  }

  void ConnectWith(uint32_t features) {
    Start();
    Send({{FrameType::kHello, 0, {}, Fields(features, int64_t{0}, uint32_t{INT32_MAX})}});
    const Frames welcome = Read();
    ASSERT_EQ(welcome.size(), 1);
    EXPECT_EQ(welcome[0].payload.substr(0, 4), Fields(features & kWithAllFeatures));
  }

  std::shared_ptr<MemoryAccount> OtherClient() const {
    return std::make_shared<MemoryAccount>(settings_.budget);
  }

  void ExpectRefusal(Ticket ticket, std::string_view text) {
    const Frames frames = Read();
    ASSERT_EQ(frames.size(), 1);
    EXPECT_EQ(frames[0].ticket, ticket);
    EXPECT_EQ(frames[0].flags, FrameHeader::kEnd | FrameHeader::kNotRun);
    EXPECT_EQ(frames[0].payload[0], static_cast<char>(Code::kResourceExhausted));
    EXPECT_NE(frames[0].payload.find(text), std::string::npos) << frames[0].payload;
  }

  void RunFor(absl::Duration time) {
    for (; time > absl::ZeroDuration(); time -= absl::Seconds(1)) {
      env_.Jump(absl::Seconds(1));
      env_.Settle();
    }
  }
};

TEST_F(ServerBackpressureTest, LargeRequestProceedsOnceThereIsRoom) {
  ConnectWith(UINT32_MAX);
  MemoryCharge others(OtherClient(), kBudget / 2);
  Send({LargeHead(Request(Nth(1)), kLarge)});
  EXPECT_EQ(Read(), Frames{});
  others = {};
  EXPECT_EQ(Read(), Frames{Proceed(Nth(1))});
  Send({Cancel(Nth(1))});
  EXPECT_EQ(settings_.budget->used(), 0);
}

TEST_F(ServerBackpressureTest, ClientWithoutTheFeatureIsRefusedOnlyAtTheLimit) {
  ConnectWith(0);
  MemoryCharge others(OtherClient(), kBudget / 2);
  Send({LargeHead(Request(Nth(1)), kLarge), {FrameType::kPiece, 0, Nth(1), "x"}});
  EXPECT_EQ(Read(), Frames{});
  Send({LargeHead(Request(Nth(2)), kLarge), {FrameType::kPiece, 0, Nth(2), "x"}});
  ExpectRefusal(Nth(2), "memory_budget");
}

TEST_F(ServerBackpressureTest, WaitEndsInARefusalIfNoMemoryComesFreeForAMinute) {
  ConnectWith(kWithBackpressure);
  const MemoryCharge others(OtherClient(), kBudget / 2);
  Send({LargeHead(Request(Nth(1)), kLarge)});
  RunFor(absl::Seconds(59));
  EXPECT_EQ(Read(), Frames{});
  RunFor(absl::Seconds(2));
  ExpectRefusal(Nth(1), "for a minute");
  EXPECT_FALSE(settings_.budget->has_waiters());
}

TEST_F(ServerBackpressureTest, StoppedClientLosesItsRoomOnlyToAClientThatWaits) {
  ConnectWith(kWithBackpressure);
  Send({LargeHead(Request(Nth(1)), 2 * kLarge)});
  EXPECT_EQ(Read(), Frames{Proceed(Nth(1))});
  RunFor(absl::Seconds(30));
  EXPECT_EQ(Read(), Frames{});

  MemoryCharge granted;
  EXPECT_EQ(OtherClient()
                ->ChargeOrWait(kLarge, [&](MemoryCharge charge) { granted = std::move(charge); })
                .bytes(),
            0);
  RunFor(absl::Seconds(10));
  ExpectRefusal(Nth(1), "stopped sending");
  EXPECT_EQ(granted.bytes(), kLarge);
}

TEST_F(ServerBackpressureTest, ClientIsPausedWhileItHoldsMoreThanIsFree) {
  ConnectWith(kWithBackpressure);
  server_->endpoint().Charge(kBudget / 4);
  EXPECT_EQ(Read(), Frames{});
  server_->endpoint().Charge(kBudget / 4);
  EXPECT_EQ(Read(), Frames{Pause()});
  Send({});  // This returns the credits.
  EXPECT_EQ(Read(), Frames{});
  server_->endpoint().Refund(kBudget / 4);
  EXPECT_EQ(Read(), Frames{Proceed()});
}

TEST_F(ServerBackpressureTest, RepliesOfOneClientTakeAtMostHalfAndAreNotKeptForEver) {
  settings_.probe_interval = absl::Seconds(5);
  ConnectWith(kWithBackpressure);
  ServerEndpoint& endpoint = server_->endpoint();
  constexpr size_t kReply = 100'000;
  Frames requests;
  for (uint64_t n = 1; n <= 10; ++n) requests.push_back(Request(Nth(n)));
  Send(requests);
  uint64_t answered = 0;
  while (answered < 10 && endpoint.CheckReply(kReply).ok()) {
    endpoint.ReplyLarge(Nth(++answered), MessageBuffer(AsBytes(std::string(kReply, 'r'))));
  }
  EXPECT_EQ(answered, 6);

  RunFor(absl::Seconds(30));
  EXPECT_FALSE(server_->gone());
  const MemoryCharge others(OtherClient(), kBudget / 4);
  RunFor(absl::Seconds(5));
  EXPECT_TRUE(Is(server_->closing(), Code::kResourceExhausted, "stopped reading"));
  EXPECT_LT(settings_.budget->used(), kBudget / 3);
}

TEST_F(ServerBackpressureTest, ConnectionThatEndsLeavesTheQueueOfWaiters) {
  ConnectWith(kWithBackpressure);
  const MemoryCharge others(OtherClient(), kBudget / 2);
  Send({LargeHead(Request(Nth(1)), kLarge)});
  EXPECT_TRUE(settings_.budget->has_waiters());
  HangUp();
  EXPECT_FALSE(settings_.budget->has_waiters());
}

TEST(ControlGroupLimitTest, IsTheLowestOnTheWayToTheRootInEitherVersion) {
  namespace fs = std::filesystem;
  const fs::path root = fs::path(testing::TempDir()) / Cat("darpc-cgroup-", getpid());
  const auto write = [&](const fs::path& file, std::string_view text) {
    fs::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text;
  };
  EXPECT_EQ(ControlGroupLimit(root), SIZE_MAX);
  write("proc/self/cgroup", "0::/a/b\n");
  write("sys/fs/cgroup/a/b/memory.max", "max\n");
  write("sys/fs/cgroup/a/memory.max", "5000\n");
  EXPECT_EQ(ControlGroupLimit(root), 5000);
  write("proc/self/cgroup", "5:cpu:/x\n4:memory:/hidden/in/a/container\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n");
  EXPECT_EQ(ControlGroupLimit(root), 7000);
  fs::remove_all(root);
}

}  // namespace
}  // namespace darpc::internal::harness
