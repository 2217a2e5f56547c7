// What calls and connections cost the device: messages, doorbells, completions and pinned memory.

#include <sys/resource.h>

#include "darpc/pinned_memory.h"
#include "tests/transports/verbs/nic_test.h"

namespace darpc::test {
namespace {

// Lowers the limit for the simulated NIC and, while it lives, for the process.
class LockedMemoryLimit {
 public:
  explicit LockedMemoryLimit(size_t bytes) {
    simnic::SetLockedMemoryLimit(bytes);
    EXPECT_EQ(getrlimit(RLIMIT_MEMLOCK, &before_), 0);
    const rlimit lowered = {bytes, before_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_MEMLOCK, &lowered), 0);
  }
  LockedMemoryLimit(const LockedMemoryLimit&) = delete;
  LockedMemoryLimit& operator=(const LockedMemoryLimit&) = delete;
  ~LockedMemoryLimit() { setrlimit(RLIMIT_MEMLOCK, &before_); }

 private:
  rlimit before_ = {};
};

class VerbsResourceUse : public NicTest {};
DARPC_INSTANTIATE(VerbsResourceUse, Networks());

TEST_P(VerbsResourceUse, RequestsAndRepliesCarryTheCredits) {
  constexpr int kCalls = 200;
  Start();
  const uint64_t before = simnic::GetCounters().sends;
  for (int i = 0; i < kCalls; ++i) ASSERT_TRUE(Echoes(*channel_, i));
  EXPECT_EQ(simnic::GetCounters().sends - before, 2 * kCalls);
}

TEST_P(VerbsResourceUse, AtMostOneSendInSixteenIsSignalled) {
  UseSmallSlots();  // The pool's first chunk then has slots to spare.
  Start();
  for (int i = 0; i < 320; ++i) ASSERT_TRUE(Echoes(*channel_, i));
  // This device has 13 entries for sends, so a send is signalled whenever half of them are used.
  const uint64_t interval = On(simnic::Profile::kMinimal) ? 6 : 16;
  const simnic::Counters counters = simnic::GetCounters();
  EXPECT_LE(counters.signalled_sends, counters.sends / interval);
}

TEST_P(VerbsResourceUse, BatchSharesSlotsAndOneDoorbell) {
  constexpr size_t kHalfASlot = 90;
  UseSmallSlots();
  Start();
  simnic::HoldDelivery();  // The server then sends nothing.
  const simnic::Counters before = simnic::GetCounters();
  std::vector<Future<Note>> batch = Flood(*channel_, 4, kHalfASlot);
  EXPECT_TRUE(AwaitSends(before.sends + 2));
  const simnic::Counters after = simnic::GetCounters();
  EXPECT_EQ(after.sends - before.sends, 2);
  EXPECT_EQ(after.post_send_calls - before.post_send_calls, 1);
  simnic::ReleaseDelivery();
  EXPECT_TRUE(AllEcho(std::move(batch), kHalfASlot));
  EXPECT_EQ(service_.runs(), 4);
}

TEST_P(VerbsResourceUse, IdleConnectionsHoldFewSlots) {
  constexpr size_t kEnds = 64;
  Serve();
  std::vector<Channel> channels;
  while (channels.size() < kEnds / 2) channels.push_back(Must(Connect()));
  EXPECT_TRUE(Eventually([] { return PostedReceives() == 3 * kEnds; })) << PostedReceives();
  EXPECT_LE(simnic::LiveResources().registered_bytes, 8 * kEnds * LinkOptions().slot_size);
}

// The limits are met by the first region, by the CQ on a device that pins it, and by the pool.
TEST_P(VerbsResourceUse, LockedMemoryLimitIsNamedWithItsCure) {
  channel_options_.min_backoff = channel_options_.max_backoff = kOutOfReach;
  Serve();
  for (const size_t kib : {0, 8, 64}) {
    const LockedMemoryLimit limit(kib << 10);
    EXPECT_TRUE(Is(Connect(), Code::kResourceExhausted,
                   "on sim_0: the locked-memory limit is " + std::to_string(kib) +
                       " KiB; raise it with ulimit -l"));
  }
}

TEST_P(VerbsResourceUse, SpentPoolSlowsCallsButStopsNone) {
  constexpr size_t kSlot = 64 << 10;
  constexpr size_t kData = 40 << 10;
  server_options_.link.slot_size = channel_options_.link.slot_size = kSlot;
  // This leaves room for the four slots that each side starts with, and for the queues.
  simnic::SetLockedMemoryLimit(10 * kSlot + kSlot / 2);
  SetPinnedMemoryBudget(128 * kSlot);
  server_options_.link.connections_per_cq = channel_options_.link.connections_per_cq = 1;
  const LogCapture log;
  Start();
  EXPECT_TRUE(AllEcho(Flood(*channel_, 100, kData), kData));
  EXPECT_TRUE(Eventually([&] { return log.Has("busy connections keep short queues"); }));
  EXPECT_LE(PostedReceives(), 2 * 3);
}

}  // namespace
}  // namespace darpc::test
