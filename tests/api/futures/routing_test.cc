// How a channel picks a server, in a Sandbox's simulated time.

#include <stdexcept>

#include "tests/api/futures/sandbox_fleet.h"

namespace darpc::test {
namespace {

class Routing : public SandboxFleet {
 protected:
  static constexpr int kKeys = 1200;

  std::vector<int> Owners() {
    std::vector<int> owners(kKeys);
    for (int key = 0; key < kKeys; ++key)
      owners[key] = Answerer({.routing_key = std::to_string(key)});
    return owners;
  }

  std::string KeyOf(int server) {
    int key = 0;
    while (Answerer({.routing_key = std::to_string(key)}) != server) ++key;
    return std::to_string(key);
  }

  void MissDeadlines(int count, CallOptions options = {}) {
    options.timeout = absl::Milliseconds(100);
    for (int i = 0; i < count; ++i) {
      Future<Note> call = stub_->Hold({}, options);
      sandbox_.Advance(options.timeout);
      EXPECT_TRUE(Is(call.Get(), Code::kDeadlineExceeded));
    }
  }
};

TEST_F(Routing, ClientsAgreeOnKeysWhateverTheOrderOfTheirListsAndTheirBalancing) {
  ConnectTo({0, 1, 2});
  const std::vector<int> owners = Owners();
  for (const int server : {0, 1, 2}) EXPECT_NEAR(std::ranges::count(owners, server), 400, 60);
  options_.balancing = Balancing::kLeastLoaded;
  ConnectTo({2, 0, 1});
  EXPECT_EQ(Owners(), owners);
}

// The values come from the formula in docs/fleet.md, which clients of all releases must share.
TEST_F(Routing, KeysGoWhereTheDocumentedHashSendsThem) {
  ConnectTo({0, 1, 2, 3});
  std::string owners;
  for (int key = 0; key < 24; ++key)
    owners += std::to_string(Answerer({.routing_key = std::to_string(key)}));
  EXPECT_EQ(owners, "313111313103213220300031");
}

TEST_F(Routing, OnlyTheKeysOfAServerThatComesOrGoesMove) {
  ConnectTo({0, 1, 2});
  const std::vector<int> of_three = Owners();
  ChangeTo({0, 1, 2, 3});
  const std::vector<int> of_four = Owners();
  EXPECT_NEAR(std::ranges::count(of_four, 3), 300, 60);
  ChangeTo({1, 2, 3});
  const std::vector<int> without_first = Owners();
  for (int key = 0; key < kKeys; ++key) {
    EXPECT_TRUE(of_four[key] == of_three[key] || of_four[key] == 3) << key;
    EXPECT_TRUE(of_four[key] == 0 ? without_first[key] != 0 : without_first[key] == of_four[key])
        << key;
  }
}

TEST_F(Routing, CallsThatWaitForAFullServerHoldUpNoOtherKeyAndMoveWhenItLeaves) {
  options_.queue_depth = 1;
  ConnectTo({0, 1});
  const std::string key = KeyOf(0);
  const std::string other_key = KeyOf(1);
  const Future<Note> held = stub_->Hold({}, {.routing_key = key});
  Future<Note> waiting = stub_->Echo({}, {.routing_key = key});
  EXPECT_TRUE(Is(stub_->Echo({}, {.refuse_when_full = true, .routing_key = key}).Get(),
                 Code::kResourceExhausted));
  EXPECT_EQ(Answerer({.refuse_when_full = true, .routing_key = other_key}), 1);
  EXPECT_FALSE(waiting.Ready());
  ChangeTo({1});
  EXPECT_TRUE(IsOk(waiting.Get()));
}

TEST_F(Routing, LeastLoadedAvoidsTheServerWhoseCallsPileUp) {
  options_.balancing = Balancing::kLeastLoaded;
  ConnectTo({0, 1, 2});
  const Future<Note> held = stub_->Hold({}, {.routing_key = KeyOf(1)});
  std::array<int, 3> calls = {};
  for (int i = 0; i < 200; ++i) ++calls.at(Answerer());
  EXPECT_EQ(calls[1], 0);
  EXPECT_GT(std::min(calls[0], calls[2]), 50);
}

TEST_F(Routing, PickerSeesTheServersAndItsMistakesFailOnlyTheCall) {
  options_.picker = [](const PickRequest& request) -> size_t {
    if (request.method.ends_with("Script")) throw std::runtime_error("no");
    EXPECT_EQ(request.servers.front().address, "sandbox:1");
    return request.key_hash.has_value() ? 7 : request.servers.size() - 1;
  };
  ConnectTo({0, 1, 2});
  const LogCapture log;
  EXPECT_TRUE(Is(stub_->Echo({}, {.routing_key = "k"}).Get(), Code::kInternal, "chose server 7"));
  EXPECT_TRUE(Is(stub_->Script({}).Get(), Code::kInternal, "the picker"));
  EXPECT_TRUE(IsOk(stub_->Echo({}).Get()));
  EXPECT_EQ(services_[2].runs(), 1);
}

TEST_F(Routing, CallThatFollowsAnotherNeverChangesServer) {
  options_.balancing = Balancing::kRoundRobin;
  ConnectTo({0, 1});
  ServerId server;
  EXPECT_TRUE(Is(stub_->Echo({}, {.send_to = &server}).Get(), Code::kFailedPrecondition));
  ASSERT_TRUE(IsOk(stub_->Echo({}, {.routing_key = KeyOf(1), .answered_by = &server}).Get()));
  for (int i = 0; i < 4; ++i) EXPECT_EQ(Answerer({.send_to = &server}), 1);
  ChangeTo({0});
  EXPECT_EQ(Answerer({.send_to = &server}), 1);
  sandbox_.Advance(absl::Seconds(5));
  const absl::Status status =
      stub_->Echo({}, {.answered_by = &server, .send_to = &server}).Get().status();
  EXPECT_TRUE(Is(status, Code::kUnavailable, "is not one of the channel's servers"));
  EXPECT_FALSE(MayHaveRun(status));
  EXPECT_EQ(server, ServerId());
}

TEST_F(Routing, ServerThatLeavesFinishesItsCallsAndIsThenForgotten) {
  ConnectTo({0});
  Future<Note> call = stub_->Hold(Numbered(7));
  sandbox_.Settle();
  ChangeTo({1});
  EXPECT_EQ(Answerer(), 1);
  sandbox_.Advance(absl::Minutes(1));
  EXPECT_EQ(SeenBy(*channel_, addresses_[0]).state(), ClientStatistics::LEAVING);
  services_[0].TakeHeld().Answer();
  EXPECT_EQ(Must(call.Get()).number(), 7);
  sandbox_.Advance(absl::Seconds(1));
  EXPECT_EQ(channel_->statistics().servers_size(), 1);
}

TEST_F(Routing, EmptyListFailsCallsUnlessTheyWaitForReady) {
  ConnectTo({0});
  ChangeTo({});
  EXPECT_EQ(channel_->state(), ChannelState::kUnavailable);
  EXPECT_TRUE(Is(stub_->Echo({}).Get(), Code::kUnavailable, "list of servers is empty"));
  Future<Note> patient = stub_->Echo({}, {.wait_for_ready = true});
  EXPECT_TRUE(Is(channel_->SetAddresses("nonsense"), Code::kInvalidArgument, "HOST:PORT"));
  ChangeTo({2});
  EXPECT_TRUE(IsOk(patient.Get()));
}

TEST_F(Routing, ServerThatLetsDeadlinesPassIsSetAsideAndGetsOneCallAtATimeAsATrial) {
  ConnectTo({0, 1});
  MissDeadlines(2);
  ASSERT_TRUE(IsOk(stub_->Echo({}).Get()));
  MissDeadlines(2);
  EXPECT_EQ(ServersIn(ClientStatistics::SET_ASIDE, *channel_), 0);
  MissDeadlines(1);
  EXPECT_EQ(SeenBy(*channel_, addresses_[0]).state(), ClientStatistics::SET_ASIDE);
  EXPECT_EQ(Answerer(), 1);

  sandbox_.Advance(absl::Seconds(1));
  Future<Note> trial = stub_->Hold({}, {.timeout = absl::Milliseconds(100)});
  EXPECT_EQ(Answerer(), 1);
  EXPECT_EQ(services_[0].held(), 1);
  sandbox_.Advance(absl::Milliseconds(1900));
  EXPECT_EQ(Answerer(), 1);
  sandbox_.Advance(absl::Milliseconds(100));
  for (int i = 0; i < 3; ++i) EXPECT_EQ(Answerer(), 0);
}

TEST_F(Routing, DeadlinesThatPassWhileCallsWaitForAServerSetItAsideToo) {
  options_.queue_depth = 1;
  ConnectTo({0, 1});
  const Future<Note> held = stub_->Hold({});
  MissDeadlines(3);
  EXPECT_EQ(services_[0].runs(), 1);
  EXPECT_EQ(Answerer(), 1);
}

TEST_F(Routing, BusyServerThatStillAnswersKeepsItsKeys) {
  ConnectTo({0, 1});
  const std::string key = KeyOf(0);
  for (int round = 0; round < 5; ++round) {
    std::array<Future<Note>, 10> late;
    for (Future<Note>& call : late)
      call = stub_->Hold({}, {.timeout = absl::Milliseconds(100), .routing_key = key});
    sandbox_.Advance(absl::Milliseconds(10));
    EXPECT_EQ(Answerer({.routing_key = key}), 0);
    sandbox_.Advance(absl::Milliseconds(90));
    for (Future<Note>& call : late) EXPECT_TRUE(Is(call.Get(), Code::kDeadlineExceeded));
  }
}

TEST_F(Routing, NeitherOneCallsRetriesNorABurstOfTinyDeadlinesSetAServerAside) {
  options_.retry = {.codes = {Code::kUnavailable}, .min_backoff = absl::Milliseconds(100)};
  ConnectTo({0, 1});
  Future<Note> call = stub_->HoldIdempotent({});
  for (int attempt = 0; attempt < 4; ++attempt) {
    sandbox_.Advance(absl::Seconds(1));
    ASSERT_EQ(services_[0].held(), 1);
    services_[0].TakeHeld().responder.Finish(absl::UnavailableError(""));
  }
  EXPECT_TRUE(Is(call.Get(), Code::kUnavailable));
  EXPECT_EQ(Answerer(), 0);
  for (int i = 0; i < 5; ++i) {
    call = stub_->Hold({}, {.timeout = absl::Microseconds(1)});
    sandbox_.Advance(absl::Microseconds(1));
  }
  EXPECT_EQ(Answerer(), 0);
}

TEST_F(Routing, OneConnectionThatHangsOrIsLostLeavesItsServerInUse) {
  options_.connections_per_server = 2;
  std::vector<Responder> hung;
  Connection* hanging = nullptr;
  services_[0].SetScript([&](Context& context, const Note&, Note&) {
    if (hanging == nullptr) hanging = &context.connection();
    if (hanging == &context.connection()) hung.push_back(context.Defer());
    return absl::OkStatus();
  });
  ConnectTo({0, 1});
  int failures = 0;
  for (int i = 0; i < 12; ++i) {
    Future<Note> call = stub_->Script({}, {.timeout = absl::Milliseconds(100)});
    sandbox_.Advance(absl::Milliseconds(100));
    failures += call.Get().ok() ? 0 : 1;
  }
  EXPECT_EQ(failures, 3);
  hung.clear();

  sandbox_.Advance(absl::Minutes(1));
  std::array<Future<Note>, 10> calls;
  for (Future<Note>& call : calls) call = stub_->Hold({});
  sandbox_.Advance(absl::Seconds(1));
  services_[0].TakeHeld().context->connection().Close(absl::AbortedError("out"));
  sandbox_.Advance(absl::Milliseconds(100));
  EXPECT_EQ(Answerer(), 0);
  EXPECT_EQ(services_[1].runs(), 0);
}

TEST_F(Routing, ServersAreNeverAllSetAside) {
  ConnectTo({0, 1});
  MissDeadlines(6);
  EXPECT_EQ(ServersIn(ClientStatistics::SET_ASIDE, *channel_), 2);
  EXPECT_EQ(channel_->state(), ChannelState::kReady);
  EXPECT_EQ(Answerer(), 0);
}

TEST_F(Routing, ServerThatAnswersUnavailableIsSetAsideButNotForOtherErrors) {
  absl::Status answer = absl::NotFoundError("");
  services_[0].SetScript([&](Context&, const Note&, Note&) { return answer; });
  ConnectTo({0, 1});
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(Is(stub_->Script({}).Get(), Code::kNotFound));
  answer = absl::UnavailableError("");
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(Is(stub_->Script({}).Get(), Code::kUnavailable));
    sandbox_.Advance(absl::Milliseconds(25));
  }
  EXPECT_EQ(Answerer(), 1);
}

TEST_F(Routing, StatisticsCountEachMethodAndServer) {
  options_.balancing = Balancing::kRoundRobin;
  ConnectTo({0, 1});
  for (int i = 0; i < 10; ++i) ASSERT_TRUE(IsOk(stub_->Echo({}).Get()));
  MissDeadlines(2);
  const ClientStatistics::Server server = SeenBy(*channel_, addresses_[1]);
  EXPECT_EQ(server.state(), ClientStatistics::READY);
  EXPECT_EQ(server.connections(), 1);
  ASSERT_EQ(server.methods_size(), 2);
  EXPECT_EQ(server.methods(0).name(), "darpc.test.Probe/Echo");
  EXPECT_EQ(server.methods(0).calls(), 5);
  EXPECT_EQ(server.methods(0).outcomes().at(0).calls(), 5);
  EXPECT_EQ(server.methods(1).outcomes().at(0).code(), static_cast<int>(Code::kDeadlineExceeded));
  EXPECT_EQ(server.methods(1).latency().sum_ns(), 100'000'000);
  ChangeTo({});
  EXPECT_FALSE(stub_->Echo({}).Get().ok());
  EXPECT_EQ(channel_->statistics().unsent().at(0).calls(), 1);
}

}  // namespace
}  // namespace darpc::test
