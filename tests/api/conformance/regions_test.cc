// Memory that a server grants to a client.

#include "darpc/statistics.h"
#include "tests/support/bytes.h"
#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

class Regions : public NetworkTest {
 protected:
  // Has the server grant `buffer` to `channel_`, keeps the Grant, and returns its handle.
  std::string HandleFor(Buffer buffer, Access access,
                        absl::Duration term = absl::InfiniteDuration()) {
    const auto unsent = std::make_shared<Buffer>(std::move(buffer));
    service_.SetScript([this, unsent, access, term](Context& context, const Note&, Note& reply) {
      Grant grant = Must(context.connection().GrantAccess(std::move(*unsent), access, term));
      reply.set_data(grant.handle());
      const std::lock_guard lock(mutex_);
      grants_.push_back(std::move(grant));
      return absl::OkStatus();
    });
    return Must(stub_->Script({}).Get()).data();
  }

  Region Open(Buffer buffer, Access access = Access::kReadWrite) {
    return Must(Region::Open(*channel_, HandleFor(std::move(buffer), access)));
  }

  Grant TakeGrant() {
    const std::lock_guard lock(mutex_);
    return std::move(grants_.back());
  }

  // Returns the memory as its owner sees it, on its core.
  std::string AsTheServerSees(const Buffer& buffer) {
    EXPECT_TRUE(Echoes(*channel_));
    return Must(server_->cores()[0].Run([&] { return std::string(buffer.text()); }).Get());
  }

 private:
  std::mutex mutex_;
  std::vector<Grant> grants_;
};
DARPC_INSTANTIATE(Regions, AlsoTrusted(NetworksWithEveryClient()));

TEST_P(Regions, ClientReadsAndWritesInEveryKindOfMemory) {
  Start();
  const std::string data = Pattern(10'000);
  for (const Memory servers : kMemories) {
    const Buffer granted = Blank(12'000, servers);
    const Region region = Open(granted);
    EXPECT_EQ(region.size(), 12'000);
    for (const Memory clients : kMemories) {
      SCOPED_TRACE(testing::Message() << servers << " and " << clients);
      const size_t offset = 1 + static_cast<size_t>(clients);
      const Buffer back = Blank(data.size(), clients);
      EXPECT_TRUE(IsOk(region.Write(offset, Holding(data, clients)).Get()));
      EXPECT_TRUE(IsOk(region.Read(offset, back).Get()));
      EXPECT_TRUE(back.text() == data);
      EXPECT_TRUE(AsTheServerSees(granted).substr(offset, data.size()) == data);
    }
  }
}

TEST_P(Regions, GrantWithATermEndsWhenTheClientHasDroppedItsRegionAndFinishedItsTransfers) {
  Start();
  const std::string data = Pattern(300'000);
  const auto returned = std::make_shared<Signal>();
  std::optional region = Must(Region::Open(
      *channel_, HandleFor(Lent(Holding(data), returned), Access::kRead, absl::Hours(1))));
  Grant grant = TakeGrant();
  Future<> ended = grant.Ended();
  grant.Detach();
  const Buffer read = Blank(data.size());
  EXPECT_TRUE(IsOk(Region(*region).Read(0, read.Slice(0, 5)).Get()));
  EXPECT_TRUE(Echoes(*channel_));
  EXPECT_FALSE(ended.Ready());
  Future<> last = region->Read(0, read);
  region.reset();
  EXPECT_TRUE(IsOk(last.Get()));
  EXPECT_TRUE(read.text() == data);
  EXPECT_TRUE(returned->Await());
  EXPECT_TRUE(IsOk(ended.Get()));
  EXPECT_EQ(server_->statistics().cores(0).traffic().bulk_bytes_sent(), data.size() + 5);
  EXPECT_EQ(channel_->statistics().servers(0).bulk_bytes_received(), data.size() + 5);
}

TEST_P(Regions, GrantWithATermCanStillBeOpenedAfterAGoAway) {
  Start();
  const std::string handle = HandleFor(Holding("four"), Access::kRead, absl::Hours(1));
  server_->Shutdown(kWaitLimit);
  ASSERT_TRUE(Eventually([&] { return channel_->state() != ChannelState::kReady; }));
  EXPECT_FALSE(stub_->Echo({}).Get().ok());
  const Buffer read = Blank(4);
  EXPECT_TRUE(IsOk(Must(Region::Open(*channel_, handle)).Read(0, read).Get()));
  EXPECT_EQ(read.text(), "four");
  EXPECT_TRUE(Eventually([&] { return server_->Wait(absl::ZeroDuration()); }));
}

TEST_P(Regions, GrantThatTheClientNeverOpensEndsWithItsTerm) {
  Start();
  const auto returned = std::make_shared<Signal>();
  const std::string handle =
      HandleFor(Lent(Blank(10), returned), Access::kRead, absl::Milliseconds(20));
  TakeGrant().Detach();
  EXPECT_TRUE(returned->Await());
  EXPECT_TRUE(Echoes(*channel_));
  EXPECT_TRUE(
      Is(Must(Region::Open(*channel_, handle)).Read(0, Blank(1)).Get(), Code::kFailedPrecondition));
}

TEST_P(Regions, GrantWithoutATermCanBeOpenedAgainAfterItsRegionIsDropped) {
  Start();
  const std::string handle = HandleFor(Blank(10), Access::kRead);
  for (int i = 0; i < 2; ++i) {
    EXPECT_TRUE(IsOk(Must(Region::Open(*channel_, handle)).Read(0, Blank(1)).Get()));
    EXPECT_TRUE(Echoes(*channel_));
  }
}

TEST_P(Regions, FarMoreTransfersThanPermitsAllCompleteByCallback) {
  Start();
  const Buffer granted = Blank(300);
  const Region region = Open(granted);
  const Buffer data = Holding(Pattern(300));
  Record<absl::Status> outcomes;
  for (size_t i = 0; i < data.size(); ++i) {
    region.Write(i, data.Slice(i, 1)).Then([&](const absl::Status& status) {
      outcomes.Add(status);
    });
  }
  EXPECT_EQ(outcomes.Await(data.size()), std::vector(data.size(), absl::OkStatus()));
  EXPECT_EQ(AsTheServerSees(granted), data.text());
}

TEST_P(Regions, ForgedHandleGainsNoRightNoByteAndNoOtherConnection) {
  Start();
  const Buffer all = Holding("public|secret");
  std::string handle = HandleFor(all.Slice(0, 6), Access::kRead);
  EXPECT_TRUE(Is(Must(Region::Open(Must(Connect()), handle)).Read(0, Blank(1)).Get(),
                 Code::kFailedPrecondition, "not one of this channel's"));
  EXPECT_TRUE(Is(Region::Open(*channel_, handle + "x"), Code::kInvalidArgument));

  handle[8] = 13;
  handle.back() = static_cast<char>(Access::kReadWrite);
  const Region forged = Must(Region::Open(*channel_, handle));
  EXPECT_TRUE(Is(forged.Read(0, Blank(13)).Get(), Code::kOutOfRange));
  EXPECT_TRUE(Is(forged.Write(0, Blank(1)).Get(), Code::kPermissionDenied));
  EXPECT_TRUE(IsOk(forged.Read(0, Blank(6)).Get()));
}

TEST_P(Regions, RevokedMemoryIsReusedUntouchedAndTheConnectionLives) {
  Start();
  constexpr size_t kSize = 1 << 20;
  for (const Memory memory : kMemories) {
    const Buffer granted = Blank(kSize, memory);
    const Region region = Open(granted);
    std::vector<Future<>> writes(3);
    for (Future<>& write : writes) write = region.Write(0, Holding(std::string(kSize, 'a')));
    Future<> revoked = TakeGrant().Revoke();
    ASSERT_TRUE(Eventually([&] { return revoked.Ready(); }));
    EXPECT_TRUE(IsOk(revoked.Get()));

    const std::string next_use(kSize, 'b');
    Fill(granted, next_use);
    writes.push_back(region.Write(0, Holding("late")));
    EXPECT_TRUE(Is(WhenAll(std::move(writes)).Get(), Code::kFailedPrecondition, "revoked"));
    EXPECT_TRUE(AsTheServerSees(granted) == next_use) << memory;
  }
}

TEST_P(Regions, WrappedMemoryIsLeftAloneOnceItsTransferIsDropped) {
  Start();
  const Region region = Open(Holding(std::string(1 << 20, 'r')));
  std::string memory(1 << 20, '.');
  for (int round = 0; round < 8; ++round) {
    region.Read(0, Blank(1 << 20)).Detach();  // So that another thread is polling.
    {
      const Future<> read = region.Read(0, Buffer::Wrap(memory));
      absl::SleepFor(absl::Microseconds(40 * round));
    }
    memory.assign(memory.size(), '.');
    EXPECT_TRUE(IsOk(region.Read(0, Blank(1)).Get()));
    ASSERT_EQ(memory.find('r'), std::string::npos);
  }
}

TEST_P(Regions, WrappedMemoryIsLeftAloneOnceItsGrantIsDropped) {
  Start();
  std::string memory(4 << 20, '.');
  const Buffer ink = Holding(std::string(memory.size(), 'w'));
  for (int round = 0; round < 8; ++round) {
    Record<absl::Status> outcome;
    Open(Buffer::Wrap(memory)).Write(0, ink).Then([&](const absl::Status& end) {
      outcome.Add(end);
    });
    absl::SleepFor(absl::Microseconds(100 * round));
    static_cast<void>(TakeGrant());
    memory.assign(memory.size(), '.');
    ASSERT_EQ(outcome.Await(1).size(), 1);
    EXPECT_TRUE(Echoes(*channel_));
    ASSERT_EQ(memory.find('w'), std::string::npos);
  }
}

TEST_P(Regions, BufferOfACancelledTransferIsReusedUntouched) {
  Start();
  constexpr size_t kSize = 1 << 20;
  const Region region = Open(Holding(std::string(kSize, 'r')));
  ASSERT_TRUE(IsOk(region.Read(0, Blank(1)).Get()));
  for (const Memory memory : kMemories) {
    const Buffer buffer = Blank(kSize, memory);
    ASSERT_TRUE(IsOk(region.Read(0, buffer).Get()));  // By now it is registered.
    Future<> read = region.Read(0, buffer);
    read.Cancel();
    static_cast<void>(read.Get());
    Fill(buffer, std::string(kSize, 'n'));
    EXPECT_TRUE(IsOk(region.Read(0, Blank(kSize)).Get()));
    EXPECT_EQ(buffer.text().find('r'), std::string::npos) << memory;
  }
}

TEST_P(Regions, TransferUnderWayAtAShutdownGetsTheGrace) {
  Start();
  const std::string data = Pattern(8 << 20);
  const Region region = Open(Holding(data));
  const Buffer back = Blank(data.size());
  // The shutdown comes after the read has started, and before the core has served any of it.
  Signal release;
  Future<Note> blocker = FreezeCore(release);
  Future<> read = region.Read(0, back);
  server_->Shutdown(absl::InfiniteDuration());
  release.Raise();
  EXPECT_TRUE(IsOk(read.Get()));
  EXPECT_TRUE(back.text() == data);
  // The grant alone does not keep the server.
  EXPECT_TRUE(Eventually([&] { return server_->Wait(absl::ZeroDuration()); }));
}

TEST_P(Regions, GrantEndsWhenItIsDroppedOrWithItsConnection) {
  Start();
  const auto dropped = std::make_shared<Signal>();
  const auto cut_off = std::make_shared<Signal>();
  const Region first = Open(Lent(Blank(10), dropped));
  static_cast<void>(TakeGrant());
  EXPECT_TRUE(dropped->Await());

  const Region second = Open(Lent(Blank(10), cut_off));
  EXPECT_TRUE(IsOk(second.Read(0, Blank(10)).Get()));
  Serve(StopServer());
  EXPECT_TRUE(cut_off->Await());
  EXPECT_TRUE(IsOk(TakeGrant().Revoke().Get()));
  EXPECT_TRUE(Eventually([&] { return stub_->Echo({}).Get().ok(); }));
  EXPECT_TRUE(Is(second.Read(0, Blank(10)).Get(), Code::kFailedPrecondition));
}

TEST_P(Regions, GrantingNeedsTheCoreAndWritableMemory) {
  Start();
  const Future<Note> call = stub_->Hold({});
  const HeldCall held = service_.TakeHeld();
  Connection& connection = held.context->connection();
  EXPECT_TRUE(Is(connection.GrantAccess(Blank(1), Access::kRead), Code::kFailedPrecondition));
  const auto grant_const = [&] {
    return connection.GrantAccess(Buffer::Wrap(std::string_view("const")), Access::kWrite);
  };
  EXPECT_TRUE(Is(connection.core().Run(grant_const).Get(), Code::kInvalidArgument, "const"));
}

}  // namespace
}  // namespace darpc::test
