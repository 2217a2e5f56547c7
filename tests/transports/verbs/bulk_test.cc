// What one-sided transfers ask of the device, and what a late one can do.

#include "tests/support/bytes.h"
#include "tests/transports/verbs/nic_test.h"

namespace darpc::test {
namespace {

class OneSided : public NicTest {
 protected:
  static constexpr size_t kSize = kPulledSize;

  // The Grant is kept in `grant_`.
  Region Granted(const Buffer& buffer) {
    const Future<Note> call = stub_->Hold({});
    const HeldCall held = service_.TakeHeld();
    Connection& connection = held.context->connection();
    grant_ = Must(connection.core()
                      .Run([&] { return connection.GrantAccess(buffer, Access::kReadWrite); })
                      .Get());
    EXPECT_TRUE(Echoes(*channel_));
    Region region = Must(Region::Open(*channel_, grant_.handle()));
    EXPECT_TRUE(IsOk(region.Read(0, Blank(1)).Get()));  // By now it has the key.
    return region;
  }

  void TearDown() override {
    grant_ = {};
    NicTest::TearDown();
  }

  Grant grant_;
};
// Returns the Networks on which memory gets keys: with windows, or between trusted peers.
std::vector<Network> NetworksWithKeys() {
  std::vector<Network> networks = AlsoTrusted(Networks());
  std::erase_if(networks, [](const Network& network) {
    return !network.trust_peers && network.name != simnic::Name(simnic::Profile::kMlx5);
  });
  return networks;
}
DARPC_INSTANTIATE(OneSided, NetworksWithKeys());

TEST_P(OneSided, RegisteredAttachmentCrossesByReadsAndUnregisteredBySlots) {
  Start();
  for (const Memory into : kMemories) {
    const simnic::Counters before = simnic::GetCounters();
    EXPECT_TRUE(Pulls(*channel_, Holding(Pattern(kSize)), into));
    EXPECT_EQ(simnic::GetCounters().reads - before.reads, 3);
    EXPECT_LT(simnic::GetCounters().sent_bytes - before.sent_bytes, 1000);
  }
  const uint64_t sent = simnic::GetCounters().sent_bytes;
  EXPECT_TRUE(Pulls(*channel_, Holding(Pattern(kSize), Memory::kPlain)));
  EXPECT_GT(simnic::GetCounters().sent_bytes - sent, kSize);
  EXPECT_EQ(simnic::GetCounters().binds, GetParam().trust_peers ? 0 : 3);
}

TEST_P(OneSided, ApplicationsMemoryIsRegisteredOnceAcrossChannelsAndReconnects) {
  const Buffer granted = Blank(kSize);
  std::optional<size_t> pinned;
  const auto released = std::make_shared<Signal>();
  auto memory = std::make_shared<std::string>(kSize, 'm');
  Buffer buffer = Buffer::Register(*memory, [memory, released] { released->Raise(); });
  for (int round = 0; round < 3; ++round) {
    Start();
    EXPECT_TRUE(IsOk(Granted(granted).Write(0, buffer).Get()));
    grant_ = {};
    Disconnect();
    StopServer();
    // The last connection frees everything but the pool's memory on the same device.
    ASSERT_TRUE(Eventually([] { return simnic::LiveResources().qps == 0; }));
    EXPECT_GE(PinnedMemoryInUse().bulk, kSize);
    if (!pinned.has_value()) pinned = PinnedMemoryInUse().bulk;
    EXPECT_EQ(PinnedMemoryInUse().bulk, pinned);
  }
  EXPECT_FALSE(released->raised());
  buffer = {};
  EXPECT_TRUE(released->Await());
}

TEST_P(OneSided, SteadyFlowRegistersNothing) {
  // Longer queues would take and return slots as the test's speed varies.
  server_options_.link.receive_queue_depth = channel_options_.link.receive_queue_depth = 3;
  server_options_.link.send_queue_depth = channel_options_.link.send_queue_depth = 1;
  Start();
  const Buffer buffer = Holding(Pattern(kSize), Memory::kRegistered);
  const Channel other = Must(Connect());
  EXPECT_TRUE(Pulls(*channel_, buffer.Slice(0, 20'000)));
  const size_t bulk = PinnedMemoryInUse().bulk;
  const uint64_t registrations = simnic::GetCounters().registrations;
  for (int i = 0; i < 300; ++i)
    ASSERT_TRUE(Pulls(i % 9 == 0 ? other : *channel_, buffer.Slice(i, 20'000)));
  EXPECT_EQ(PinnedMemoryInUse().bulk, bulk);
  EXPECT_EQ(simnic::GetCounters().registrations, registrations);
}

TEST_P(OneSided, RegionNeedsNoServerCpuAndAWriteIsVisibleWhenItCompletes) {
  Start();
  const Buffer granted = Blank(kSize);
  const Region region = Granted(granted);
  Signal release;
  Future<Note> blocker = FreezeCore(release);
  for (const Memory memory : kMemories) {
    const std::string data = Pattern(kSize, static_cast<unsigned>(memory) + 1);
    const simnic::Counters before = simnic::GetCounters();
    EXPECT_TRUE(IsOk(region.Write(0, Holding(data, memory)).Get()));
    EXPECT_TRUE(granted.text() == data);
    EXPECT_EQ(simnic::GetCounters().writes - before.writes, 3);
    EXPECT_EQ(simnic::GetCounters().reads - before.reads, 1);
  }
  release.Raise();
  EXPECT_TRUE(IsOk(blocker.Get()));
}

// The server's READ is delayed, call A times out, and call B reuses its buffer.
TEST_P(OneSided, DelayedReadNeverSeesTheBuffersNextUse) {
  channel_options_.link.revoke_grace = absl::Milliseconds(10);
  Start();
  const Buffer buffer = Holding(std::string(1000, 'A'));
  const auto returned = std::make_shared<Signal>();
  Future<Note> call;
  {
    // A writable attachment does not travel with its request.
    const Attachment attachment = {Lent(buffer, returned), Access::kReadWrite};
    call = stub_->Hold({}, {.attachments = {&attachment, 1}});
  }
  HeldCall held = service_.TakeHeld();
  const Region region = held.context->attachments()[0];
  const Buffer seen = Blank(1000);
  ASSERT_TRUE(IsOk(region.Read(0, seen.Slice(0, 1)).Get()));

  const uint64_t reads = simnic::GetCounters().reads;
  simnic::HoldDeliveryFrom(Newest().server);
  Future<> late = region.Read(0, seen);
  ASSERT_TRUE(Eventually([&] { return simnic::GetCounters().reads > reads; }));
  call.Cancel();
  EXPECT_TRUE(Is(call.Get(), Code::kCancelled));
  Fill(buffer, std::string(1000, 'B'));
  simnic::ReleaseDelivery();

  EXPECT_FALSE(late.Get().ok());
  EXPECT_TRUE(returned->Await());
  held.Answer();
  EXPECT_TRUE(Is(closed_.Await(1).at(0), Code::kUnavailable));
  EXPECT_EQ(seen.text().find('B'), std::string::npos);
  EXPECT_TRUE(Eventually([&] { return stub_->Echo({}).Get().ok(); }));
}

TEST_P(OneSided, DelayedWriteAfterARevokeTouchesNothing) {
  server_options_.link.revoke_grace = absl::Milliseconds(10);
  Start();
  const Buffer granted = Blank(1000);
  const Region region = Granted(granted);
  simnic::HoldDeliveryFrom(Newest().client);
  Future<> late = region.Write(0, Holding(std::string(1000, 'A')));
  ASSERT_TRUE(Eventually([&] { return simnic::GetCounters().writes > 0; }));
  EXPECT_TRUE(IsOk(grant_.Revoke().Get()));
  simnic::ReleaseDelivery();
  EXPECT_FALSE(late.Get().ok());
  EXPECT_TRUE(Eventually([&] { return stub_->Echo({}).Get().ok(); }));
  EXPECT_EQ(granted.text(), std::string(1000, '.'));
}

TEST_P(OneSided, TimedOutCallHasNoOutcomeUntilTheServerHasLetGo) {
  channel_options_.link.revoke_grace = kOutOfReach;
  Start();
  const Attachment attachment = {Blank(1000), Access::kWrite};
  Future<Note> call =
      stub_->Hold({}, {.timeout = absl::Seconds(1), .attachments = {&attachment, 1}});
  const HeldCall held = service_.TakeHeld();
  ASSERT_TRUE(IsOk(held.context->attachments()[0].Write(0, Blank(1)).Get()));  // It has the key.
  simnic::HoldDeliveryFrom(Newest().server);
  ASSERT_TRUE(Eventually([&] { return held.told_of_cancel->load(); }));
  EXPECT_FALSE(call.WaitFor(absl::Milliseconds(20)));
  // The Loop goes on meanwhile.
  EXPECT_TRUE(
      Is(stub_->Echo({}, {.timeout = absl::Milliseconds(1)}).Get(), Code::kDeadlineExceeded));
  simnic::ReleaseDelivery();
  EXPECT_TRUE(Is(call.Get(), Code::kDeadlineExceeded));
  EXPECT_TRUE(Echoes(*channel_));
}

TEST_P(OneSided, BusyServerLosesAWindowButOnlyALongLivedKeyCostsTheConnection) {
  channel_options_.link.revoke_grace = absl::Seconds(1);
  Start();
  const Attachment attachment = {Blank(1000), Access::kWrite};
  Future<Note> call = stub_->Hold({}, {.attachments = {&attachment, 1}});
  const HeldCall held = service_.TakeHeld();
  ASSERT_TRUE(IsOk(held.context->attachments()[0].Write(0, Blank(1)).Get()));  // It has the key.
  const uint32_t queue_pair = Newest().client;
  Signal release;
  Future<Note> blocker = FreezeCore(release);
  call.Cancel();
  EXPECT_TRUE(Is(call.Get(), Code::kCancelled));
  EXPECT_FALSE(simnic::IsOpenToGuessing(queue_pair, attachment.buffer.bytes().data()));
  release.Raise();
  EXPECT_TRUE(IsOk(server_->cores()[0].Run([] {}).Get()));  // The handler has returned.
  EXPECT_TRUE(GetParam().trust_peers ? Is(blocker.Get(), Code::kUnavailable, "revoke_grace")
                                     : IsOk(blocker.Get()));
}

TEST_P(OneSided, CancelledCallOverAWireThatHangsEndsWithItsQueuePair) {
  channel_options_.link.revoke_grace = absl::Milliseconds(10);
  Start();
  const Attachment attachment = {Blank(1000), Access::kWrite};
  Future<Note> call = stub_->Hold({}, {.attachments = {&attachment, 1}});
  const HeldCall held = service_.TakeHeld();
  ASSERT_TRUE(IsOk(held.context->attachments()[0].Write(0, Blank(1)).Get()));
  simnic::CutConnection(Newest().client, simnic::AfterCut::kHang);
  call.Cancel();
  EXPECT_TRUE(Is(Outcome(call), Code::kCancelled));
  server_options_.shutdown_grace = absl::ZeroDuration();
  server_->Shutdown(absl::ZeroDuration());
}

TEST_P(OneSided, CancelledTransferHasNoOutcomeUntilTheDeviceIsDone) {
  channel_options_.link.revoke_grace = kOutOfReach;
  Start();
  const Region region = Granted(Blank(1000));
  const auto returned = std::make_shared<Signal>();
  const uint64_t reads = simnic::GetCounters().reads;
  simnic::HoldDelivery();
  Future<> read = region.Read(0, Lent(Blank(1000), returned));
  ASSERT_TRUE(Eventually([&] { return simnic::GetCounters().reads > reads; }));
  read.Cancel();
  EXPECT_FALSE(read.WaitFor(absl::Milliseconds(20)));
  EXPECT_FALSE(returned->raised());
  simnic::ReleaseDelivery();
  EXPECT_TRUE(Is(read.Get(), Code::kCancelled));
  EXPECT_TRUE(returned->Await());
  EXPECT_TRUE(Echoes(*channel_));
}

TEST_P(OneSided, ReadThatOutlastsTheGraceNeverLandsInTheBuffersNextUse) {
  channel_options_.link.revoke_grace = absl::Milliseconds(10);
  Start();
  const Region region = Granted(Holding(std::string(1000, 'r')));
  const Buffer buffer = Blank(1000);
  const uint64_t reads = simnic::GetCounters().reads;
  simnic::HoldDeliveryFrom(Newest().client);
  Future<> read = region.Read(0, buffer);
  ASSERT_TRUE(Eventually([&] { return simnic::GetCounters().reads > reads; }));
  read.Cancel();
  EXPECT_TRUE(Is(read.Get(), Code::kCancelled));
  Fill(buffer, std::string(1000, 'n'));
  simnic::ReleaseDelivery();
  EXPECT_TRUE(Eventually([&] { return stub_->Echo({}).Get().ok(); }));
  EXPECT_EQ(buffer.text(), std::string(1000, 'n'));
}

TEST_P(OneSided, TransferOverAWireThatHangsEndsByTheLivenessTimeout) {
  channel_options_.liveness_timeout = absl::Seconds(1);
  Start();
  const Region region = Granted(Blank(1000));
  simnic::CutConnection(Newest().client, simnic::AfterCut::kHang);
  EXPECT_TRUE(Is(region.Read(0, Blank(1000)).Get(), Code::kUnavailable, "answered no ping"));
  server_options_.shutdown_grace = absl::ZeroDuration();
  StopServer();
}

TEST_P(OneSided, RefusedWindowOrRegistrationFallsBack) {
  const LogCapture log;
  Start();
  for (const simnic::Call call : {simnic::Call::kAllocMw, simnic::Call::kRegMr}) {
    for (int nth = 1; nth <= 2; ++nth) {
      simnic::FailNext(call, ENOMEM, nth);
      EXPECT_TRUE(
          Pulls(*channel_, Holding(Pattern(kSize), Memory::kRegistered), Memory::kRegistered));
    }
  }
  EXPECT_TRUE(closed_.items().empty());
}

class Isolation : public OneSided {
 protected:
  // Moves bytes every way between `buffer` and the client of `channel_`, and leaves it granted.
  void Use(const Buffer& buffer) {
    const Attachment attachment = {Holding(Pattern(buffer.size()))};
    Future<Note> call = stub_->Hold({}, {.attachments = {&attachment, 1}});
    HeldCall held = service_.TakeHeld();
    EXPECT_TRUE(IsOk(held.context->attachments()[0].Read(0, buffer).Get()));
    held.Answer();
    EXPECT_TRUE(IsOk(call.Get()));
    const Buffer back = Blank(buffer.size());
    EXPECT_TRUE(IsOk(Granted(buffer).Read(0, back).Get()));
    EXPECT_TRUE(back.text() == attachment.buffer.text());
  }
};
DARPC_INSTANTIATE(Isolation, Networks());

TEST_P(Isolation, NoKeyThatAnotherClientCouldGuessOpensABuffer) {
  Start();
  const Channel stranger = Must(Connect());
  const uint32_t queue_pair = opened_.Await(2).at(1);
  for (const Memory memory : {Memory::kPool, Memory::kRegistered}) {
    const Buffer buffer = Blank(kSize, memory);
    Use(buffer);
    EXPECT_FALSE(simnic::IsOpenToGuessing(queue_pair, buffer.bytes().data())) << memory;
  }
}

TEST_P(Isolation, LongLivedKeysAreOfNoUseOnAConnectionWithoutTheOption) {
  const Server guarded = Must(Server::Start(GetParam().AddressOf(0), {}, server_options_));
  const Channel stranger = Must(Channel::Connect(guarded.address(), channel_options_));
  server_options_.link.trust_peers = channel_options_.link.trust_peers = true;
  Start();
  const Buffer buffer = Blank(kSize);
  Use(buffer);
  const std::vector<uint32_t> queue_pairs = opened_.Await(2);
  EXPECT_FALSE(simnic::IsOpenToGuessing(queue_pairs.at(0), buffer.bytes().data()));
  EXPECT_TRUE(simnic::IsOpenToGuessing(queue_pairs.at(1), buffer.bytes().data()));
}

TEST_P(Isolation, SidesThatDifferInTrustStillMoveData) {
  for (const bool server_trusts : {false, true}) {
    server_options_.link.trust_peers = server_trusts;
    channel_options_.link.trust_peers = !server_trusts;
    Start();
    Use(Blank(kSize));
  }
}

class Budget : public OneSided {};
DARPC_INSTANTIATE(Budget, NetworksWithKeys());

TEST_P(Budget, ApplicationThatKeepsEveryBufferStarvesNeitherCallsNorConnections) {
  SetPinnedMemoryBudget(size_t{6} << 20);
  Start();
  const Region region = Granted(Blank(1));
  std::vector<Buffer> kept(8);
  for (size_t i = 0; i < kept.size(); ++i) {
    kept[i] = Holding(Pattern(kSize, i), Memory::kRegistered);
    EXPECT_TRUE(IsOk(region.Write(0, kept[i].Slice(0, 1)).Get()));
  }
  // Bulk data gets all that the slots' reserves leave, to within one buffer and its end pages.
  const PinnedMemory pinned = PinnedMemoryInUse();
  EXPECT_LE(pinned.bulk, pinned.budget / 2);
  EXPECT_GT(pinned.bulk + kSize + 8192, pinned.budget / 2);
  for (const Buffer& buffer : kept) EXPECT_TRUE(Pulls(*channel_, buffer, Memory::kRegistered));
  std::vector<Channel> channels;
  for (int i = 0; i < 16; ++i)
    EXPECT_EQ(Pipeline(channels.emplace_back(Must(Connect())), 200, 64), 200);
}

TEST_P(Budget, TinyOneStillMovesLargeMessagesBothWaysAndThenNamesTheCure) {
  SetPinnedMemoryBudget(size_t{256} << 10);
  const LogCapture log;
  Start();
  EXPECT_TRUE(AllEcho(Flood(*channel_, 4, kSize), kSize));
  EXPECT_TRUE(Pulls(*channel_, Holding(Pattern(kSize))));

  std::vector<Channel> channels;
  absl::StatusOr<Channel> next = Connect();
  for (; next.ok(); next = Connect()) channels.push_back(*next);
  EXPECT_TRUE(Is(next, Code::kResourceExhausted, "budget of 256 KiB"));
  EXPECT_TRUE(Echoes(*channel_));
}

TEST_P(Budget, BusyConnectionsShareTheExtraSlots) {
  // This allows 64 extra receive slots, which the first connection takes.
  SetPinnedMemoryBudget(size_t{4} << 20);
  const LogCapture log;
  Start();
  const auto exchange = [](const Channel& channel) {
    EXPECT_TRUE(AllEcho(Flood(channel, 2, kSize), kSize));
  };
  EXPECT_TRUE(Eventually([&] {
    exchange(*channel_);
    return PostedReceives() >= (On(simnic::Profile::kMinimal) ? 28 : 60);
  }));
  const Channel second = Must(Connect());
  const uint32_t newest = Newest().server;
  EXPECT_TRUE(Eventually([&] {
    exchange(*channel_);
    exchange(second);
    return simnic::PostedReceivesOf(newest) >= 12;
  }));
}

TEST_P(Budget, SlotsFollowTheLoad) {
  Start();
  const PinnedMemory idle = PinnedMemoryInUse();
  const auto is_idle = [&] {
    const PinnedMemory now = PinnedMemoryInUse();
    return now.receiving == idle.receiving && now.sending == idle.sending;
  };
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(Eventually([&] {
      EXPECT_TRUE(AllEcho(Flood(*channel_, 2, kSize), kSize));
      return PostedReceives() >= (On(simnic::Profile::kMinimal) ? 28 : 120);
    }));
    EXPECT_FALSE(is_idle());
    if (round == 1) break;
    EXPECT_TRUE(Eventually(is_idle));
    EXPECT_EQ(PostedReceives(), 6);
  }
}

}  // namespace
}  // namespace darpc::test
