// Feeds plausible and damaged HTTP/2 to a whole gRPC server, or to a gRPC client with calls under
// way.

#include <deque>

#include "darpc/v1/grpc_reflection.pb.h"
#include "src/protocol/grpc/client_endpoint.h"
#include "src/server/reactor.h"
#include "tests/protocol/fuzz/fuzz_target.h"
#include "tests/support/http2_frames.h"

namespace darpc::internal::harness {
namespace {

namespace http2 = ::darpc::test::http2;

constexpr int kMessageLimit = 300'000;

// The fuzzer's end of a byte stream. It decides when bytes arrive, and when the Link is full.
struct Wire {
  LinkObserver* observer = nullptr;
  bool full = false;
  absl::Status closing;

  void Deliver(TestEnv& env, std::string_view bytes) {
    if (observer != nullptr && closing.ok()) observer->OnReceived(AsBytes(bytes));
    Settle(env);
  }

  void Settle(TestEnv& env) {
    env.Settle();
    if (observer != nullptr && !closing.ok()) std::exchange(observer, nullptr)->OnClosed(closing);
    env.Settle();
  }
};

class WireLink final : public Link {
 public:
  explicit WireLink(Wire& wire)
      : Link({Transport::kTcp, {}, {}, sizeof slot_, 0, {}, Protocol::kGrpc}), wire_(wire) {}

  absl::Status Start(LinkObserver& observer) override {
    wire_.observer = &observer;
    return absl::OkStatus();
  }
  std::span<std::byte> Reserve() override { return wire_.full ? std::span<std::byte>() : slot_; }
  void Commit(size_t bytes) override { Check(bytes <= sizeof slot_, "output fits in its slot"); }
  void Flush() override {}
  int Replenish() override { return 0; }
  void Close(absl::Status why) override { wire_.closing.Update(why); }

 private:
  Wire& wire_;
  std::array<std::byte, 1024> slot_ = {};
};

std::string AnyMessage(Input& input) {
  v1::grpc_reflection::ServerReflectionRequest request;
  if (input.ConsumeBool()) request.set_file_containing_symbol("grpc.health.v1.Health");
  request.set_host(std::string(input.PickValueInArray({0, 0, 0, 5000, 30'000}), 'h'));
  const std::string message =
      input.ConsumeBool() ? request.SerializeAsString() : input.ConsumeRandomLengthString(20);
  static const std::string large = http2::Gzip(std::string(kMessageLimit - 1, '\0'));
  switch (input.ConsumeIntegralInRange(0, 7)) {
    case 0:
      return http2::Prefixed(http2::Gzip(message), /*compressed=*/true);
    case 1:
      return http2::Prefixed(large, /*compressed=*/true);
    case 2:
      return '\0' + http2::BigEndian(input.ConsumeIntegralInRange(0, 2 * kMessageLimit), 4);
    default:
      return http2::Prefixed(message);
  }
}

http2::Headers AnyHeaders(Input& input, Side sender) {
  http2::Headers headers;
  if (sender == Side::kClient) {
    headers = http2::Request(input.PickValueInArray(
        {"/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch",
         "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", "/no/method"}));
  } else if (input.ConsumeBool()) {
    headers = {{":status", input.PickValueInArray({"200", "200", "100", "503"})},
               {"content-type", "application/grpc"}};
  }
  if (input.ConsumeBool()) headers.emplace_back("grpc-encoding", "gzip");
  if (sender == Side::kServer && input.ConsumeBool()) headers.emplace_back("grpc-status", "0");
  while (input.ConsumeIntegralInRange(0, 3) == 3) {
    const char* const name = input.PickValueInArray(
        {"grpc-timeout", "grpc-accept-encoding", "grpc-status", "grpc-message",
         "grpc-status-details-bin", "darpc-greeting-bin", "a-bin", "text"});
    headers.emplace_back(name, input.ConsumeBool() ? input.PickValueInArray({"5m", "gzip", "%41"})
                                                   : input.ConsumeRandomLengthString(12));
  }
  return headers;
}

// `newest` is the number of the client's latest stream.
std::string AnyFrames(Input& input, Side sender, uint32_t& newest) {
  const uint32_t stream = newest - 2 * std::min(newest / 2, input.ConsumeIntegralInRange(0U, 3U));
  const bool end = input.ConsumeBool();
  switch (input.ConsumeIntegralInRange(0, 11)) {
    case 0:
    case 1:
    case 2:
      return http2::HeadersFrame(sender == Side::kClient ? newest += 2 : stream,
                                 AnyHeaders(input, sender),
                                 end && input.ConsumeBool() ? NGHTTP2_FLAG_END_STREAM : 0);
    case 3:
    case 4:
    case 5:
    case 6:
      return http2::DataFrames(stream, AnyMessage(input), end);
    case 7:
      return http2::DataFrames(stream, input.ConsumeRandomLengthString(20), end);
    case 8:
      return http2::ResetFrame(stream, input.ConsumeIntegralInRange(0, 14));
    case 9:
      return http2::Frame(NGHTTP2_WINDOW_UPDATE, 0, end ? 0 : stream, http2::BigEndian(1 << 20, 4));
    case 10:
      return http2::Frame(NGHTTP2_SETTINGS, 0, 0,
                          http2::BigEndian(input.ConsumeIntegralInRange(3, 4), 2) +
                              http2::BigEndian(input.ConsumeIntegralInRange(0, 9), 4));
    default:
      return http2::Frame(input.ConsumeIntegralInRange(0, 9), input.ConsumeIntegral<uint8_t>(),
                          end ? 0 : stream, input.ConsumeRandomLengthString(12));
  }
}

void Play(TestEnv& env, Wire& wire, Input& input, Side sender, uint32_t& newest,
          absl::FunctionRef<void()> act) {
  wire.Deliver(env,
               sender == Side::kClient ? http2::Preface() : http2::Frame(NGHTTP2_SETTINGS, 0, 0));
  std::string unsent;
  while (input.remaining_bytes() > 0 && wire.closing.ok()) {
    // A frame for a call that has not begun would only end the connection.
    const int choice = input.ConsumeIntegralInRange(newest == 0 ? 10 : 0, 11);
    if (choice < 8) {
      unsent += AnyFrames(input, sender, newest);
      const size_t held = choice < 2 ? input.ConsumeIntegralInRange({}, unsent.size()) : 0;
      wire.Deliver(env, std::string_view(unsent).substr(0, unsent.size() - held));
      unsent.erase(0, unsent.size() - held);
    } else if (choice == 8) {
      wire.full = !wire.full;
      if (!wire.full) wire.observer->OnWritable();
    } else if (choice == 9) {
      env.Jump(AnyPause(input));
    } else {
      act();
      env.Settle();
    }
  }
  wire.closing.Update(PeerClosed());
  wire.Settle(env);
}

void FuzzServer(Input& input) {
  TestEnv env;
  Wire wire;
  ServerOptions options = {.queue_depth = 3,
                           .max_unfinished_calls = 3,
                           .max_message_size = kMessageLimit,
                           .max_streams = 2,
                           .memory_budget = 1 << 20};
  if (input.ConsumeBool())
    options.hooks.accept = [verdict = input.ConsumeBool()](Connection&) {
      return verdict ? absl::OkStatus() : absl::AbortedError("no");
    };
  const auto group = ReactorGroup::Create(options, {}, {env.loop().shared_from_this()}).value();
  Reactor& reactor = *group->reactors().front();
  reactor.Adopt(1, std::make_unique<WireLink>(wire));
  env.Settle();
  uint32_t newest = 1;
  Play(env, wire, input, Side::kClient, newest, [&] {
    if (input.ConsumeIntegralInRange(0, 7) == 7)
      return reactor.Drain(env.Now() + std::chrono::seconds(1));
    group->SetHealth({}, input.ConsumeBool() ? absl::OkStatus() : absl::UnavailableError("ill"));
  });
  Check(reactor.load() == 0, "every call is answered, so the session ends");
  Check(group->budget()->used() == 0, "all memory is returned");
}

class FuzzedClient final : private ClientProtocol::Owner {
 public:
  FuzzedClient(TestEnv& env, Wire& wire, bool gzip)
      : env_(env),
        connection_(std::make_unique<GrpcClientEndpoint>(
            env.loop(), std::make_unique<WireLink>(wire),
            ClientProtocol::Settings{3, absl::Seconds(5), kMessageLimit},
            GrpcClientEndpoint::GrpcSettings{"test", "", gzip}, static_cast<Owner&>(*this))) {
    Check(connection_->Start("", RedirectToken::kNone).ok(), "a client starts");
  }

  bool gone() const { return connection_ == nullptr; }

  void Act(Input& input, uint32_t& newest) {
    static constexpr std::array kMethods = {Method("a/Unary", Repeatable::kNo),
                                            Method("a/Up", Repeatable::kNo, Streaming::kClient),
                                            Method("a/Down", Repeatable::kNo, Streaming::kServer),
                                            Method("a/Both", Repeatable::kNo, Streaming::kBoth)};
    if (!calls_.empty() && input.ConsumeBool())
      return Meddle(input, calls_[input.ConsumeIntegralInRange({}, calls_.size() - 1)]);
    if (!ready_) return;
    OutgoingCall& call = calls_.emplace_back();
    call.method = &kMethods[input.ConsumeIntegralInRange(0, 3)];
    if (input.ConsumeBool()) call.deadline = env_.Now() + std::chrono::seconds(1);
    if (call.method->streaming != Streaming::kNone) {
      call.extras = std::make_unique<CallExtras>();
      call.extras->stream = std::make_shared<Stream>(env_.loop().shared_from_this(), kMessageLimit,
                                                     Side::kClient, call.method->streaming);
    }
    if (!connection_->TrySend(
            call, AsBytes(request_).first(input.ConsumeIntegralInRange({}, request_.size()))))
      return;
    ++in_flight_;
    newest = call.ticket.generation();
  }

 private:
  void Meddle(Input& input, OutgoingCall& call) {
    if (call.connection == nullptr) return;
    const int choice = call.extras != nullptr ? input.ConsumeIntegralInRange(0, 3) : 0;
    if (choice == 0) {
      connection_->Withdraw(call);
      return End(call);
    }
    v1::grpc_reflection::ServiceResponse message;
    message.set_name(request_);
    if (choice == 1) call.extras->stream->TryWrite(message).IgnoreError();
    if (choice == 2) call.extras->stream->CloseWrites().Detach();
    if (choice == 3) call.extras->stream->DiscardReads();
  }

  void End(OutgoingCall& call) {
    Check(call.connection == nullptr && std::exchange(call.method, nullptr) != nullptr,
          "a call ends once");
    if (call.extras != nullptr) call.extras->stream->End(absl::CancelledError());
    --in_flight_;
  }

  void OnReply(OutgoingCall& call, Bytes) override { End(call); }
  void OnBufferedReply(OutgoingCall& call, MessageBuffer) override { End(call); }
  void OnError(OutgoingCall& call, absl::Status status) override {
    Check(!status.ok(), "a call fails with an error");
    End(call);
  }
  void OnLost(OutgoingCall& call, absl::Status why, Loss /*loss*/) override { OnError(call, why); }
  void OnRedirected(int, RedirectToken) override { Check(false, "gRPC has no redirect"); }
  void OnReady() override { ready_ = true; }
  void OnRoom() override { Check(ready_, "only a ready connection offers room"); }
  void OnRetired(const absl::Status&) override { ready_ = false; }
  void OnGone(ClientProtocol&) override {
    Check(in_flight_ == 0, "every call ends before its connection is gone");
    connection_.reset();
  }

  TestEnv& env_;
  const std::string request_ = std::string(70'000, 'r');
  std::deque<OutgoingCall> calls_;
  int in_flight_ = 0;
  bool ready_ = false;
  std::unique_ptr<GrpcClientEndpoint> connection_;
};

void FuzzClient(Input& input) {
  TestEnv env;
  Wire wire;
  FuzzedClient client(env, wire, input.ConsumeBool());
  uint32_t newest = 0;
  Play(env, wire, input, Side::kServer, newest, [&] { client.Act(input, newest); });
  Check(client.gone(), "the connection ends");
}

}  // namespace
}  // namespace darpc::internal::harness

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace harness = darpc::internal::harness;
  FuzzedDataProvider input(data, size);
  input.ConsumeBool() ? harness::FuzzClient(input) : harness::FuzzServer(input);
  return 0;
}
