// Fixtures in which the test plays the peer of one real Endpoint.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "gtest/gtest.h"
#include "tests/protocol/harness/fake_transport.h"
#include "tests/protocol/harness/frames.h"
#include "tests/protocol/harness/test_client.h"
#include "tests/protocol/harness/test_server.h"
#include "tests/support/checks.h"

namespace darpc::internal::harness {

using Code = absl::StatusCode;
using CallState = TestClient::CallState;
using test::Is;
using test::IsOk;

class ScriptedPeer : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(env_.broken_contract(), ""); }

  // Queues a slot for the Endpoint, with a credit for each slot that was read and not yet returned.
  void Post(Frames frames) {
    transport_->Arrive(Encode({std::exchange(owed_, 0), 0, std::move(frames)}));
  }

  // These also let the Endpoint act on the slot.
  void Send(Frames frames) {
    Post(std::move(frames));
    env_.Settle();
  }
  void SendRaw(std::string slot) {
    transport_->Arrive(std::move(slot));
    env_.Settle();
  }

  // Returns what the Endpoint has sent since the last read.
  Slots ReadSlots() {
    env_.Settle();
    Slots slots;
    for (const std::string& slot : std::exchange(transport_->outbox(), {})) {
      slots.push_back(Decode(slot).value());
      ++owed_;
    }
    return slots;
  }
  Frames Read() {
    Frames frames;
    for (const OwnedSlot& slot : ReadSlots()) {
      frames.insert(frames.end(), slot.frames.begin(), slot.frames.end());
    }
    return frames;
  }

  void HangUp() {
    transport_->Close(PeerClosed());
    env_.Settle();
  }

  // Two of these do not fit in one slot.
  static std::string Bulky(char filler) { return std::string(kMinSlotSize / 2, filler); }

  TestEnv env_;
  TransportConfig config_;
  FakeTransport* transport_ = nullptr;
  uint16_t owed_ = 0;
};

// The test is the server. It may change `config_` and `settings_` before it starts the client.
class ScriptedServer : public ScriptedPeer {
 protected:
  static constexpr absl::Duration kLiveness = absl::Seconds(1);

  absl::Status Start(std::string_view greeting = {}) {
    transport_ = &FakeTransport::On(env_, config_);
    return client_.emplace(env_, transport_->MakeLink(), settings_)
        .endpoint()
        .Start(greeting, RedirectToken::kNone);
  }

  // Leaves the client with `credits`.
  void Connect(int credits = kMinReceiveSlots) {
    ASSERT_TRUE(IsOk(Start()));
    Read();
    owed_ += credits - kMinReceiveSlots;
    Send({Welcome(settings_.queue_depth)});
    ASSERT_TRUE(client_->ready());
  }

  ClientEndpoint::Settings settings_ = {
      .queue_depth = 16, .liveness_timeout = kLiveness, .max_message_size = kMessageLimit};
  std::optional<TestClient> client_;
};

// The test is the client. It may change `config_` and `settings_` before it starts the server.
class ScriptedClient : public ScriptedPeer {
 protected:
  static constexpr absl::Duration kHandshakeTimeout = absl::Milliseconds(300);
  static constexpr absl::Duration kProbeInterval = absl::Milliseconds(100);

  void Start() {
    transport_ = &FakeTransport::On(env_, config_);
    ASSERT_TRUE(IsOk(server_.emplace(env_, transport_->MakeLink(), settings_).endpoint().Start()));
  }

  void Connect(TimePoint client_time = {}) {
    Start();
    Send({Hello("", client_time)});
    ASSERT_EQ(Read(), Frames{Welcome(settings_.queue_depth)});
  }

  void EchoAtOnce() {
    server_->handler = [this](TestServer::Call& call) { server_->Echo(call); };
  }

  ServerEndpoint::Settings settings_ = {.queue_depth = 16,
                                        .max_unfinished_calls = 32,
                                        .handshake_timeout = kHandshakeTimeout,
                                        .probe_interval = kProbeInterval,
                                        .max_message_size = kMessageLimit};
  std::optional<TestServer> server_;
};

}  // namespace darpc::internal::harness
