// Properties of two real Endpoints, whatever the network and their Loops do in whatever order.

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "darpc/status.h"
#include "src/base/text.h"
#include "tests/protocol/choices.h"
#include "tests/protocol/harness/fake_transport.h"
#include "tests/protocol/harness/test_client.h"
#include "tests/protocol/harness/test_server.h"

namespace darpc::internal::harness {
namespace {

// Two FakeTransports of random sizes, mostly the smallest, each on its own Loop.
class Network {
 public:
  static constexpr int kMoves = 6;

  Network() {
    std::array<TransportConfig, 2> configs = {AnyConfig(), AnyConfig()};
    for (const int side : {0, 1}) {
      configs[side].peer_receive_slots = configs[1 - side].most_receive_slots;
      transports_[side] = &FakeTransport::On(envs_[side], configs[side]);
    }
  }

  TestEnv& env(int side) { return envs_[side]; }
  std::unique_ptr<Link> MakeLink(int side) { return transports_[side]->MakeLink(); }

  // One side runs a round, has a slot delivered, or has a send completed. False if it had none.
  bool Move(int move) {
    const int side = move % 2;
    const bool moved = move < 2   ? envs_[side].loop().Step()
                       : move < 4 ? Carry(side)
                                  : Complete(side);
    RC_ASSERT(std::ssize(transports_[side]->outbox()) <= transports_[1 - side]->posted());
    RC_ASSERT(envs_[side].broken_contract() == "");
    return moved;
  }

  // Makes every move in turn until none does anything, which must come within a few rounds for
  // each of the `frames` that may still have to travel.
  void Quiesce(size_t frames) {
    size_t rounds_left = 30 + 4 * frames;
    for (bool moved = true; std::exchange(moved, false); --rounds_left) {
      RC_ASSERT(rounds_left > 0U);
      for (int move = 0; move < kMoves; ++move) moved |= Move(move);
    }
  }

 private:
  static TransportConfig AnyConfig() {
    const int most = AnyOf({3, 3, 4, 12});
    return {.first_receive_slots = AnyOf({kMinReceiveSlots, most}),
            .most_receive_slots = most,
            .send_slots = AnyOf({1, 1, 2, 16}),
            .doorbell_frees_send_slots = AnyOf({0, 1}) == 1};
  }

  // A hang-up travels behind the last slot.
  bool Carry(int side) {
    FakeTransport& from = *transports_[side];
    FakeTransport& to = *transports_[1 - side];
    if (!from.outbox().empty()) {
      to.Arrive(std::move(from.outbox().front()));
      from.outbox().pop_front();
      return true;
    }
    if (!from.closing() || to.closing()) return false;
    to.Close(PeerClosed());
    return true;
  }

  bool Complete(int side) {
    const bool any = transports_[side]->uncompleted_sends() > 0;
    transports_[side]->CompleteSend();
    return any;
  }

  std::array<TestEnv, 2> envs_;
  std::array<FakeTransport*, 2> transports_ = {};
};

// Returns a text that contains `number`, and for some numbers needs a whole slot.
std::string Numbered(size_t number) { return Cat(number, std::string(number * 7 % 4 * 65, '.')); }

// An Endpoint with no protocol on top, so that either side may speak at any time.
class BareEndpoint final : public Endpoint {
 public:
  BareEndpoint(Network& network, int side)
      : Endpoint(network.env(side).loop(), network.MakeLink(side), static_cast<Side>(side),
                 {kMessageLimit, 0}) {
    RC_ASSERT(StartLink().ok());
  }

  void Say() {
    const std::string& text = said.emplace_back(Numbered(said.size()));
    ByteWriter(Write({.type = FrameType::kPing}, text.size())).Put(AsBytes(text));
  }

  std::vector<std::string> said;
  std::vector<std::string> heard;
  absl::Status ended;

 private:
  void OnReceived(Bytes slot) override {
    Receive(slot, [](const Frame&) { return false; });
  }
  absl::Status OnFrame(const Frame& frame) override {
    heard.emplace_back(AsText(frame.payload));
    return absl::OkStatus();
  }
  void OnRoom() override {}
  void OnEnded(absl::Status why) override { ended = std::move(why); }
};

RC_GTEST_PROP(EndpointProperty, FramesArriveInOrderBothWaysAndThenAllIsQuiet, ()) {
  Network network;
  std::array<BareEndpoint, 2> endpoints = {BareEndpoint(network, 0), BareEndpoint(network, 1)};
  for (const int move : Moves(Network::kMoves + 2)) {
    if (move < Network::kMoves) {
      network.Move(move);
    } else {
      endpoints[move % 2].Say();
    }
  }
  network.Quiesce(endpoints[0].said.size() + endpoints[1].said.size());
  for (const int side : {0, 1}) {
    RC_ASSERT(endpoints[side].ended.ToString() == "OK");
    RC_ASSERT(endpoints[side].heard == endpoints[1 - side].said);
  }
}

// A real client and a real server that answers late and out of order. No clock moves.
class Conversation {
 public:
  Conversation()
      : client_(network_.env(0), network_.MakeLink(0), {AnyOf({1, 1, 2, 16}), absl::Seconds(1)}),
        server_(network_.env(1), network_.MakeLink(1),
                {16, AnyOf({1024, 1024, 2}), absl::Seconds(1), absl::Seconds(1)}) {
    RC_ASSERT(server_.endpoint().Start().ok());
    RC_ASSERT(client_.endpoint().Start("", RedirectToken::kNone).ok());
    network_.Quiesce(2);
  }

  TestClient& client() { return client_; }
  TestServer& server() { return server_; }

  void RunRandomSteps() {
    constexpr int kKinds = 2 * Network::kMoves + 5;
    for (const int move : Moves(kKinds * 4)) {
      const int kind = move % kKinds - 2 * Network::kMoves;
      const int age = move / kKinds;
      if (kind < 0) {
        network_.Move(move % kKinds % Network::kMoves);
      } else if (kind < 2) {
        client_.StartCall(Numbered(client_.calls().size()));
      } else if (kind < 4) {
        if (age < std::ssize(server_.calls())) server_.Echo(server_.calls().rbegin()[age]);
      } else if (age < std::ssize(client_.calls())) {
        client_.Withdraw(client_.calls().rbegin()[age]);
      }
    }
  }

  // Answers every call that has arrived or will arrive.
  void Finish() {
    server_.handler = [this](TestServer::Call& call) { server_.Echo(call); };
    for (TestServer::Call& call : server_.calls()) server_.Echo(call);
    network_.Quiesce(3 * client_.calls().size());
  }

  bool Ran(const TestClient::Call& call) {
    return std::ranges::count(server_.calls(), call.request, &TestServer::Call::request) > 0;
  }

  // Each call got its own reply, was withdrawn, or is known not to have run.
  void AssertSettled(const TestClient::Call& call) {
    if (call.state == TestClient::CallState::kReplied) {
      RC_ASSERT(call.reply == call.request);
    } else if (call.state != TestClient::CallState::kWithdrawn) {
      RC_ASSERT(!MayHaveRun(call.status));
      RC_ASSERT(!Ran(call));
    }
  }

 private:
  Network network_;
  TestClient client_;
  TestServer server_;
};

RC_GTEST_PROP(EndpointProperty, EveryCallGetsItsOwnAnswer, ()) {
  Conversation conversation;
  conversation.RunRandomSteps();
  conversation.Finish();
  RC_ASSERT(conversation.client().ready());
  for (const TestClient::Call& call : conversation.client().calls())
    conversation.AssertSettled(call);
}

RC_GTEST_PROP(EndpointProperty, GoAwayAtAnyMomentLeavesNoCallInDoubt, ()) {
  Conversation conversation;
  conversation.RunRandomSteps();
  conversation.server().endpoint().GoAway();
  conversation.RunRandomSteps();
  conversation.Finish();
  RC_ASSERT(conversation.client().gone());
  RC_ASSERT(conversation.server().gone());
  for (const TestClient::Call& call : conversation.client().calls()) {
    if (call.state != TestClient::CallState::kQueued) conversation.AssertSettled(call);
  }
}

RC_GTEST_PROP(EndpointProperty, CloseAtAnyMomentTellsExactlyWhichCallsRan, ()) {
  Conversation conversation;
  conversation.RunRandomSteps();
  conversation.server().endpoint().Close(absl::AbortedError("enough"));
  conversation.RunRandomSteps();
  conversation.Finish();
  RC_ASSERT(conversation.client().gone());
  for (const TestClient::Call& call : conversation.client().calls()) {
    if (call.state == TestClient::CallState::kLost)
      RC_ASSERT(MayHaveRun(call.status) == conversation.Ran(call));
  }
}

}  // namespace
}  // namespace darpc::internal::harness
