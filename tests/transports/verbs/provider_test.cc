// The ways in which real providers differ from Soft-RoCE, and from each other.

#include <infiniband/verbs.h>

#include <map>
#include <thread>

#include "src/base/pinned_budget.h"
#include "tests/support/bytes.h"
#include "tests/support/simulated_network.h"
#include "tests/transports/verbs/nic_test.h"

namespace darpc::test {
namespace {

using simnic::Profile;

std::vector<Network> NetworksOf(std::span<const Profile> profiles) {
  std::vector<Network> networks;
  for (const Profile profile : profiles) networks.push_back(SimulatedNetwork(profile));
  return networks;
}

class Provider : public NicTest {};
DARPC_INSTANTIATE(Provider, NetworksOf(simnic::kAllProfiles));

TEST_P(Provider, InlineSizeIsAllThatTheDeviceTakes) {
  const std::map<std::string, int> limits = {
      {"Mlx5", 128}, {"Iwarp", 48}, {"Minimal", 0}, {"Broadcom", 96}, {"IntelRoce", 101}};
  Start();
  EXPECT_EQ(simnic::LastSettings().inline_size, limits.at(GetParam().name));
}

TEST_P(Provider, LackOfMemoryIsNotTakenForAnInlineLimit) {
  channel_options_.min_backoff = channel_options_.max_backoff = kOutOfReach;
  Serve();
  simnic::FailNext(simnic::Call::kCreateQp, ENOMEM);
  channel_options_.link.inline_size = On(Profile::kMinimal) ? 0 : 48;
  EXPECT_TRUE(Is(Connect(), Code::kResourceExhausted, "cannot create a queue pair"));
}

TEST_P(Provider, WindowsAreUsedExactlyWhereTheyCanBeAllocated) {
  Start();
  const Buffer buffer = Holding(Pattern(kPulledSize));
  EXPECT_TRUE(Pulls(*channel_, buffer));
  const simnic::Counters before = simnic::GetCounters();
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(Pulls(*channel_, buffer));
  const simnic::Counters after = simnic::GetCounters();
  EXPECT_EQ(after.binds - before.binds, On(Profile::kMlx5) || On(Profile::kIntelRoce) ? 5 : 0);
  EXPECT_EQ(after.window_allocations, before.window_allocations);
}

TEST_P(Provider, ForkProtectionIsOnBeforeTheFirstRegistration) {
  Start();
  EXPECT_EQ(ibv_is_fork_initialized(),
            On(Profile::kMinimal) ? IBV_FORK_ENABLED : IBV_FORK_UNNEEDED);
}

TEST_P(Provider, ServerAcceptsWithAReadDepth) {
  Start();
  EXPECT_GT(simnic::LastSettings().accept.value().initiator_depth, 0);
  EXPECT_GT(simnic::LastSettings().accept.value().responder_resources, 0);
}

using Mlx5 = NicTest;
DARPC_INSTANTIATE(Mlx5, NetworksOf(std::array{Profile::kMlx5}));

// Server and clients share this process, so it gets the limits of two. Each side has its own
// device.
TEST_P(Mlx5, EightCoresServeAHundredConnectionsWithoutCopyingInEightMebibytes) {
  constexpr size_t kLimit = size_t{8} << 20;
  simnic::SetLockedMemoryLimit(2 * kLimit);
  SetPinnedMemoryBudget(2 * internal::PinnedBudgetWithin(kLimit));
  server_options_.threads = 8;
  channel_options_.local_addresses = {simnic::kDevice1Address};
  Serve();
  std::vector<Channel> channels;
  while (channels.size() < 100) {
    const absl::StatusOr<Channel> channel = Connect();
    ASSERT_TRUE(IsOk(channel)) << "for connection " << channels.size();
    EXPECT_EQ(Pipeline(channels.emplace_back(*channel), 100, 64), 100);
  }
  // The client pins as much for its buffer as the server does for the pool.
  const Buffer buffer =
      Holding(Pattern(size_t{2} << 20), Memory::kRegistered).Slice(0, kPulledSize);
  const uint64_t sent = simnic::GetCounters().sent_bytes;
  for (const Channel& channel : channels) EXPECT_TRUE(Pulls(channel, buffer));
  EXPECT_LT(simnic::GetCounters().sent_bytes - sent, kPulledSize);
  for (const int device : {0, 1}) {
    EXPECT_GT(simnic::PinnedBytes(device), kPulledSize);
    EXPECT_LE(simnic::PinnedBytes(device), kLimit) << "on device " << device;
  }
}

TEST_P(Mlx5, BudgetCoversAllThatTheDevicePins) {
  constexpr size_t kBudget = size_t{1} << 20;
  simnic::SetLockedMemoryLimit(kBudget + (16 << 10));  // Two bytes for probes pin two pages.
  SetPinnedMemoryBudget(kBudget);
  channel_options_.min_backoff = channel_options_.max_backoff = kOutOfReach;
  const LogCapture log;
  Serve();
  std::vector<Channel> channels;
  absl::StatusOr<Channel> next = Connect();
  for (; next.ok(); next = Connect()) channels.push_back(*next);
  EXPECT_TRUE(Is(next, Code::kResourceExhausted, "budget of 1024 KiB"));
  EXPECT_GE(channels.size(), 5);
}

TEST_P(Mlx5, ReadOnlyMappingIsReadAndWrittenFromWithoutACopy) {
  const LogCapture log;
  Start();
  const Buffer mapped = ReadOnlyMapping(Pattern(kPulledSize));
  const uint64_t sent = simnic::GetCounters().sent_bytes;
  EXPECT_TRUE(Pulls(*channel_, mapped));
  EXPECT_FALSE(simnic::IsOpenToGuessing(Newest().client, mapped.bytes().data()));

  const Attachment target = {Blank(kPulledSize), Access::kWrite};
  Future<Note> call = stub_->Hold({}, {.attachments = {&target, 1}});
  HeldCall held = service_.TakeHeld();
  EXPECT_TRUE(IsOk(held.context->attachments()[0].Write(0, mapped).Get()));
  held.Answer();
  EXPECT_TRUE(IsOk(call.Get()));
  EXPECT_TRUE(target.buffer.text() == mapped.text());
  EXPECT_LT(simnic::GetCounters().sent_bytes - sent, 2000);
  EXPECT_FALSE(log.Has("the CPU copies"));
}

TEST_P(Mlx5, ReadOnlyMappingReachesWrappedMemoryThroughSlots) {
  Start();
  EXPECT_TRUE(Pulls(*channel_, ReadOnlyMapping(Pattern(kPulledSize)), Memory::kPlain));
}

// The server reads a read-only mapping, and the network holds back the client's WRITE.
class HeldPush : public NicTest {
 protected:
  void StartPush(absl::Duration servers_grace) {
    server_options_.link.revoke_grace = servers_grace;
    channel_options_.link.revoke_grace = kOutOfReach;
    Start();
    const Attachment attachment = {ReadOnlyMapping(Pattern(kPulledSize))};
    call_ = stub_->Hold({}, {.attachments = {&attachment, 1}});
    held_ = service_.TakeHeld();
    const Region region = held_.context->attachments()[0];
    ASSERT_TRUE(IsOk(region.Read(0, Blank(1)).Get()));

    const uint64_t writes = simnic::GetCounters().writes;
    simnic::HoldDeliveryFrom(Newest().client);
    local_ = Blank(1000);
    read_ = region.Read(0, local_);
    ASSERT_TRUE(Eventually([&] { return simnic::GetCounters().writes > writes; }));
  }

  void TearDown() override {
    held_ = {};
    local_ = {};
    call_ = {};
    read_ = {};
    NicTest::TearDown();
  }

  Future<Note> call_;
  HeldCall held_;
  Buffer local_;
  Future<> read_;
};
DARPC_INSTANTIATE(HeldPush, NetworksOf(std::array{Profile::kMlx5}));

TEST_P(HeldPush, NeitherSideHasItsOutcomeWhileTheDeviceHasItsMemory) {
  StartPush(kOutOfReach);
  read_.Cancel();
  call_.Cancel();
  EXPECT_FALSE(read_.WaitFor(absl::Milliseconds(20)));
  EXPECT_FALSE(call_.Ready());
  simnic::ReleaseDelivery();
  EXPECT_TRUE(Is(read_.Get(), Code::kCancelled));
  EXPECT_TRUE(Is(call_.Get(), Code::kCancelled));
  EXPECT_TRUE(Echoes(*channel_));
}

TEST_P(HeldPush, LosesItsKeyAfterTheGraceAndTouchesNothing) {
  StartPush(absl::Seconds(2));
  read_.Cancel();
  EXPECT_TRUE(Is(read_.Get(), Code::kCancelled));
  EXPECT_FALSE(held_.context->cancelled()) << "the connection has closed";
  simnic::ReleaseDelivery();
  EXPECT_TRUE(Is(call_.Get(), Code::kUnavailable));
  EXPECT_EQ(local_.text(), Blank(1000).text());
}

TEST_P(Mlx5, PoolBufferStaysRegisteredWhenTheLastClientLeaves) {
  Start();
  const Buffer kept = Holding(Pattern(kPulledSize));
  EXPECT_TRUE(Pulls(*channel_, kept));
  Disconnect();
  ASSERT_TRUE(Eventually([] { return simnic::LiveResources().qps == 0; }));
  internal::ManagerThread::Get().RunAndWait([] {});
  EXPECT_GE(PinnedMemoryInUse().bulk, kPulledSize);
}

TEST_P(Mlx5, ArenaIsRegisteredAheadOnEveryDeviceAndHoldsUpNoHandshake) {
  constexpr size_t kArena = size_t{16} << 20;
  ServeOn("0.0.0.0");
  const Buffer arena = Blank(kArena, Memory::kRegistered);
  simnic::HoldRegistrations(kArena);
  std::jthread pinner([&] { EXPECT_TRUE(IsOk(PinMemory(arena))); });
  EXPECT_TRUE(Eventually([] { return PinnedMemoryInUse().bulk >= simnic::kDeviceCount * kArena; }));
  const absl::StatusOr<Channel> first = ConnectTo(simnic::kDevice0Address);
  simnic::ReleaseRegistrations();
  pinner.join();
  ASSERT_TRUE(IsOk(first));

  simnic::HoldRegistrations(kArena);
  for (const Channel& channel : {*first, Must(ConnectTo(simnic::kDevice1Address))}) {
    const uint64_t reads = simnic::GetCounters().reads;
    EXPECT_TRUE(Pulls(channel, arena.Slice(kArena / 2, kPulledSize)));
    EXPECT_GT(simnic::GetCounters().reads, reads);
  }
  simnic::ReleaseRegistrations();
}

TEST_P(Mlx5, ArenaThatCannotBePinnedNamesTheCause) {
  SetPinnedMemoryBudget(size_t{1} << 20);
  EXPECT_TRUE(Is(PinMemory(Blank(size_t{8} << 20)), Code::kResourceExhausted, "ulimit -l"));
  EXPECT_TRUE(
      Is(PinMemory(Blank(1, Memory::kPlain)), Code::kInvalidArgument, "Allocate or Register"));
}

TEST_P(Mlx5, SlotsComeInFewRegistrationsWithRelaxedOrdering) {
  Serve();
  std::vector<Channel> channels;
  while (channels.size() < 250) channels.push_back(Must(Connect()));
  // In chunks of 64 KiB, these 2,000 slots would take 125 registrations.
  const simnic::Counters counters = simnic::GetCounters();
  EXPECT_LE(counters.registrations, 20);
  EXPECT_EQ(counters.relaxed_registrations,
            counters.registrations - 2);  // Probes use the other two.
}

TEST_P(Mlx5, SteadyCallsRepostReceivesInBatchesAfterTheAnswer) {
  constexpr int kCalls = 600;
  Start();
  ASSERT_TRUE(Eventually([&] {
    for (int i = 0; i < kCalls; ++i) EXPECT_TRUE(Echoes(*channel_));
    return std::min(simnic::PostedReceivesOf(Newest().client),
                    simnic::PostedReceivesOf(Newest().server)) > 12;
  }));
  const simnic::Counters before = simnic::GetCounters();
  for (int i = 0; i < kCalls; ++i) ASSERT_TRUE(Echoes(*channel_));
  const simnic::Counters after = simnic::GetCounters();
  EXPECT_LE(after.post_recv_calls - before.post_recv_calls, 2 * kCalls / 4);
  EXPECT_LE(after.reposts_before_answer - before.reposts_before_answer,
            4);  // A Link may still grow.
}

}  // namespace
}  // namespace darpc::test
