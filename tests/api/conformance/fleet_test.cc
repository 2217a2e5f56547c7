// Channels whose servers change, and that have several connections to each.

#include <array>
#include <set>

#include "tests/support/bytes.h"
#include "tests/support/channel_statistics.h"
#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

// `server_` is the first server, and `other_` is the second.
class Fleet : public NetworkTest {
 protected:
  void StartTwo() {
    Serve();
    other_ = Must(Server::Start(GetParam().AddressOf(0), {&other_service_}, server_options_));
    channel_ =
        Must(Channel::Connect(server_->address() + "," + other_->address(), channel_options_));
    stub_.emplace(*channel_);
    ASSERT_TRUE(Eventually([&] { return ServersIn(ClientStatistics::READY, *channel_) == 2; }));
  }

  void TearDown() override {
    other_service_.StopHolding();
    Disconnect();
    other_.reset();
    NetworkTest::TearDown();
  }

  ProbeService other_service_;
  std::optional<Server> other_;
};
DARPC_INSTANTIATE(Fleet, Networks());

TEST_P(Fleet, ResolverIsAskedAgainAndItsFailureKeepsTheServers) {
  StartTwo();
  const auto answers = std::make_shared<Record<absl::StatusOr<std::vector<std::string>>>>();
  channel_options_.resolve_interval = absl::Milliseconds(20);
  channel_options_.resolver = [answers](std::string_view target) {
    EXPECT_EQ(target, "the probes");
    return answers->items().back();
  };
  answers->Add(absl::PermissionDeniedError("not you"));
  EXPECT_TRUE(Is(Channel::Connect("the probes", channel_options_), Code::kPermissionDenied,
                 "the resolver failed for the probes: not you"));
  answers->Add(std::vector{server_->address()});
  const Channel channel = Must(Channel::Connect("the probes", channel_options_));
  EXPECT_TRUE(Is(channel.SetAddresses(other_->address()), Code::kFailedPrecondition));

  const LogCapture log;
  answers->Add(std::vector<std::string>{"no port"});
  ASSERT_TRUE(Eventually([&] { return log.Has("keeping the servers"); }));
  EXPECT_TRUE(Echoes(channel));
  answers->Add(std::vector{other_->address()});
  EXPECT_TRUE(Eventually([&] { return other_service_.runs() > 0 || !Echoes(channel); }));
  EXPECT_EQ(other_service_.runs(), 1);
}

TEST_P(Fleet, ResolverThatHangsBoundsConnect) {
  const auto release = std::make_shared<Signal>();
  channel_options_.connect_timeout = absl::Milliseconds(20);
  channel_options_.resolver = [release](std::string_view) {
    static_cast<void>(release->Await());
    return std::vector<std::string>();
  };
  EXPECT_TRUE(Is(Channel::Connect("", channel_options_), Code::kDeadlineExceeded, "the resolver"));
  release->Raise();
}

TEST_P(Fleet, PerCoreChannelsFollowTheListAndAreAddedUp) {
  channel_options_.mode = ClientMode::kPerCore;
  StartTwo();
  const auto call_on_core = [&] {
    Promise<Note> done;
    Future<Note> outcome = done.TakeFuture();
    server_->cores()[0].Post([&] {
      stub_->Echo({}).Then(
          [done = std::move(done)](auto reply) mutable { done.Set(std::move(reply)); });
    });
    return outcome.Get().ok();
  };
  ASSERT_TRUE(call_on_core());
  EXPECT_EQ(Total(&ClientStatistics::Method::calls, *channel_), 1);
  const int runs = other_service_.runs();
  ASSERT_TRUE(IsOk(channel_->SetAddresses(other_->address())));
  EXPECT_TRUE(Eventually([&] { return call_on_core() && other_service_.runs() > runs; }));
}

TEST_P(Fleet, SeveralConnectionsUseAllCoresAndAFollowingCallKeepsItsConnection) {
  server_options_.threads = channel_options_.connections_per_server = 2;
  service_.SetScript([](Context& context, const Note&, Note& reply) {
    reply.set_number(context.core().index());
    return absl::OkStatus();
  });
  Start();
  ASSERT_TRUE(Eventually([&] { return SeenBy(*channel_, server_->address()).connections() == 2; }));
  std::set<uint64_t> cores;
  for (int i = 0; i < 4; ++i) {
    ServerId server;
    const uint64_t core = Must(stub_->Script({}, {.answered_by = &server}).Get()).number();
    EXPECT_EQ(Must(stub_->Script({}, {.send_to = &server}).Get()).number(), core);
    cores.insert(core);
  }
  EXPECT_EQ(cores.size(), 2);
}

TEST_P(Fleet, CallThatAServerDidNotAcceptBeforeItsGoAwayReachesItsSuccessor) {
  Start();
  Signal release;
  Future<Note> running = FreezeCore(release);
  server_->Shutdown(kWaitLimit);
  Future<Note> late = stub_->Echo(Numbered(9), {.wait_for_ready = true});
  ASSERT_TRUE(Eventually([&] { return Total(&ClientStatistics::Method::calls, *channel_) == 2; }));
  release.Raise();
  EXPECT_TRUE(IsOk(running.Get()));
  const int port = server_->port();
  server_.reset();
  Serve(port);
  EXPECT_EQ(Must(late.Get()).number(), 9);
  EXPECT_EQ(service_.runs(), 2);
  EXPECT_EQ(Total(&ClientStatistics::Method::retries, *channel_), 1);
}

TEST_P(Fleet, ServerThatLeavesTheListFinishesItsCallAndGetsNoOther) {
  StartTwo();
  Future<Note> call = stub_->Hold(Numbered(7));
  HeldCall held = service_.TakeHeld();
  ASSERT_TRUE(IsOk(channel_->SetAddresses(other_->address())));
  ASSERT_TRUE(Eventually([&] { return ServersIn(ClientStatistics::LEAVING, *channel_) == 1; }));
  EXPECT_TRUE(Echoes(*channel_));
  EXPECT_EQ(other_service_.runs(), 1);
  held.Answer();
  EXPECT_EQ(Must(call.Get()).number(), 7);
}

TEST_P(Fleet, LeastLoadedAvoidsABusyServerButAKeyStaysWithIt) {
  channel_options_.balancing = Balancing::kLeastLoaded;
  StartTwo();
  const Future<Note> call = stub_->Hold({}, {.routing_key = "key"});
  ASSERT_TRUE(Eventually([&] { return service_.held() + other_service_.held() == 1; }));
  const ProbeService& busy = service_.held() == 1 ? service_ : other_service_;
  for (int i = 0; i < 10; ++i) EXPECT_TRUE(Echoes(*channel_));
  EXPECT_EQ(busy.runs(), 1);
  EXPECT_TRUE(IsOk(stub_->Echo({}, {.routing_key = "key"}).Get()));
  EXPECT_EQ(busy.runs(), 2);
}

TEST_P(Fleet, CallsGoOnThoughEveryServerHasLetItsDefaultTimeoutPass) {
  channel_options_.default_timeout = absl::Milliseconds(20);
  channel_options_.balancing = Balancing::kRoundRobin;
  StartTwo();
  EXPECT_TRUE(Eventually([&] {
    EXPECT_TRUE(Is(stub_->Hold({}).Get(), Code::kDeadlineExceeded));
    return ServersIn(ClientStatistics::SET_ASIDE, *channel_) == 2;
  }));
  EXPECT_TRUE(IsOk(stub_->Echo({}, {.timeout = kWaitLimit}).Get()));
}

TEST_P(Fleet, RetryOfACallThatFollowsAnotherStaysOnItsServer) {
  channel_options_.retry.codes = {Code::kAborted};
  channel_options_.balancing = Balancing::kRoundRobin;
  StartTwo();
  ServerId server;
  ASSERT_TRUE(IsOk(stub_->Echo({}, {.answered_by = &server}).Get()));
  ProbeService& followed = service_.runs() == 1 ? service_ : other_service_;
  Future<Note> call = stub_->HoldIdempotent({}, {.send_to = &server});
  followed.TakeHeld().responder.Finish(absl::AbortedError(""));
  followed.TakeHeld().Answer();
  EXPECT_TRUE(IsOk(call.Get()));
  EXPECT_EQ(service_.runs() + other_service_.runs(), followed.runs());
}

TEST_P(Fleet, RegionIsOpenedOnTheServerThatGrantedIt) {
  channel_options_.balancing = Balancing::kRoundRobin;
  for (ProbeService* service : {&service_, &other_service_}) {
    service->SetScript(
        [text = service == &service_ ? "one" : "two"](Context& context, const Note&, Note& reply) {
          Grant grant =
              Must(context.connection().GrantAccess(Holding(text), Access::kRead, kWaitLimit));
          reply.set_data(grant.handle());
          grant.Detach();
          return absl::OkStatus();
        });
  }
  StartTwo();
  for (int i = 0; i < 2; ++i) {
    ServerId server;
    const Note reply = Must(stub_->Script({}, {.answered_by = &server}).Get());
    const Buffer read = Blank(3);
    EXPECT_TRUE(IsOk(Must(Region::Open(*channel_, reply.data())).Read(0, read).Get()));
    EXPECT_EQ(read.text(), server.address() == server_->address() ? "one" : "two");
  }
}

TEST_P(Fleet, HedgeReadsTheAttachmentAndTheOutcomeWaitsForBothRevocations) {
  channel_options_.retry.hedge_after = absl::Milliseconds(1);
  StartTwo();
  const std::string data = Pattern(100'000);
  const auto returned = std::make_shared<Signal>();
  Future<Note> call;
  {
    const Attachment attachment = {Lent(Holding(data), returned)};
    call = stub_->HoldIdempotent({}, {.attachments = {&attachment, 1}});
  }
  HeldCall original = service_.TakeHeld();
  HeldCall hedge = other_service_.TakeHeld();
  const Buffer read = Blank(data.size());
  ASSERT_TRUE(IsOk(hedge.context->attachments()[0].Read(0, read).Get()));
  EXPECT_TRUE(read.text() == data);
  hedge.Answer();
  EXPECT_TRUE(IsOk(call.Get()));
  EXPECT_FALSE(original.context->attachments()[0].Read(0, read).Get().ok());
  EXPECT_TRUE(returned->Await());
}

TEST_P(Fleet, WritableAttachmentIsRetriedOnlyOnceTheFirstServerHasLostIt) {
  channel_options_.retry.codes = {Code::kAborted};
  channel_options_.balancing = Balancing::kRoundRobin;
  StartTwo();
  const Attachment attachment = {Blank(3), Access::kWrite};
  Future<Note> call = stub_->HoldIdempotent({}, {.attachments = {&attachment, 1}});
  ASSERT_TRUE(Eventually([&] { return service_.held() + other_service_.held() == 1; }));
  const std::array order = service_.held() == 1 ? std::array{&service_, &other_service_}
                                                : std::array{&other_service_, &service_};
  HeldCall first = order[0]->TakeHeld();
  const Region stale = first.context->attachments()[0];
  first.responder.Finish(absl::AbortedError(""));
  HeldCall second = order[1]->TakeHeld();
  EXPECT_TRUE(IsOk(second.context->attachments()[0].Write(0, Holding("new")).Get()));
  EXPECT_FALSE(stale.Write(0, Holding("old")).Get().ok());
  second.Answer();
  EXPECT_TRUE(IsOk(call.Get()));
  EXPECT_EQ(attachment.buffer.text(), "new");
}

TEST_P(Fleet, BothSidesCountTheBytesOfAttachments) {
  Start();
  const Attachment attachments[] = {{Blank(50'000)}, {Blank(700), Access::kWrite}};
  Future<Note> call = stub_->Hold({}, {.attachments = attachments});
  HeldCall held = service_.TakeHeld();
  ASSERT_TRUE(IsOk(held.context->attachments()[0].Read(0, Blank(50'000)).Get()));
  ASSERT_TRUE(IsOk(held.context->attachments()[1].Write(0, Blank(300)).Get()));
  held.Answer();
  ASSERT_TRUE(IsOk(call.Get()));
  const ClientStatistics::Server seen = SeenBy(*channel_, server_->address());
  EXPECT_EQ(seen.bulk_bytes_sent(), 50'000);
  EXPECT_EQ(seen.bulk_bytes_received(), 300);
  const v1::Traffic traffic = server_->statistics().cores(0).traffic();
  EXPECT_EQ(traffic.bulk_bytes_received(), 50'000);
  EXPECT_EQ(traffic.bulk_bytes_sent(), 300);
}

}  // namespace
}  // namespace darpc::test
