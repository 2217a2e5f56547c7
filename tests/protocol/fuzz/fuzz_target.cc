#include "tests/protocol/fuzz/fuzz_target.h"

#include <cstdlib>
#include <iostream>
#include <utility>

#include "tests/protocol/fuzz/bulk_actions.h"
#include "tests/protocol/harness/test_client.h"
#include "tests/protocol/harness/test_server.h"

namespace darpc::internal::harness {
namespace {

constexpr absl::Duration kTimeout = absl::Milliseconds(100);

std::string AnyText(Input& input) {
  return std::string(input.ConsumeIntegralInRange<size_t>(0, SlotCapacity(kMinSlotSize)), 'x');
}

absl::Status AnyError(Input& input) {
  const auto code = static_cast<absl::StatusCode>(input.ConsumeIntegralInRange(1, 16));
  return {code, AnyText(input)};
}

template <typename Call>
Call* AnyRecent(std::deque<Call>& calls, Input& input) {
  const auto age = input.ConsumeIntegralInRange<size_t>(0, 7);
  return age < calls.size() ? &calls[calls.size() - 1 - age] : nullptr;
}

class ClientTarget final : public FuzzTarget {
 public:
  ClientTarget(TestEnv& env, std::unique_ptr<Link> link, int queue_depth)
      : env_(env), client_(env, std::move(link), {queue_depth, kTimeout, kMessageLimit}) {
    Check(client_.endpoint().Start("greeting", RedirectToken::kNone).ok(), "a client starts");
    client_.StartCall("in flight as soon as the welcome comes");
  }

  OwnedFrame Opening() const override { return Welcome(8); }

  OwnedFrame Plausible(Input& input) override {
    const TestClient::Call* const call = AnyRecent(client_.calls(), input);
    const Ticket ticket = call != nullptr ? call->ticket : Ticket();
    if (input.ConsumeBool()) return bulk_.Plausible(ticket, input);
    switch (input.ConsumeIntegralInRange(0, 10)) {
      case 1:
        return Error(ticket, AnyError(input));
      case 2:
        return Refusal(ticket, AnyError(input));
      case 3:
        return Pong();
      case 4:
        return GoAway(ticket);
      case 5:
        return Close(ticket, AnyError(input));
      case 6:
        return Welcome(input.ConsumeIntegral<uint32_t>());
      case 7:
        return MetadataOf(ticket, "key", AnyText(input));
      case 8:
        return {FrameType::kPayloads, 0, ticket, MetadataOf(ticket, "url", AnyText(input)).payload};
      case 9:
        return {FrameType::kRedirect, 0, ticket, Fields(input.ConsumeIntegral<uint16_t>())};
      case 10:
        return LargeHead(Reply(ticket), input.ConsumeIntegralInRange<uint32_t>(0, 600));
      default:
        return Reply(ticket, AnyText(input));
    }
  }

  void Act(Input& input) override {
    if (input.ConsumeBool()) {
      if (!client_.gone()) bulk_.Act(client_.endpoint(), input);
    } else if (input.ConsumeBool()) {
      client_.StartCall(std::string(input.ConsumeIntegralInRange<size_t>(0, 600), 'l'), kNever,
                        bulk_.AnyExtras(env_, input));
    } else if (input.ConsumeBool()) {
      const TimePoint deadline = input.ConsumeBool() ? After(env_.Now(), AnyPause(input)) : kNever;
      client_.StartCall(AnyText(input), deadline);
    } else if (TestClient::Call* call = AnyRecent(client_.calls(), input)) {
      client_.Withdraw(*call);
    }
  }

  void Finish() override {
    // Whatever the server has said, its silence must end the calls that are still in flight.
    env_.Settle();
    for (int i = 0; i < 20; ++i) {
      env_.Jump(kTimeout / 20);
      env_.Settle();
    }
    for (const TestClient::Call& call : client_.calls()) {
      Check(call.state != TestClient::CallState::kInFlight, "no call outlasts a silent server");
    }
    if (!client_.gone()) client_.endpoint().Abort(absl::CancelledError());
    env_.Settle();
    Check(client_.gone(), "an aborted client goes");
    bulk_.Finish();
    env_.Settle();
    Check(env_.broken_contract().empty(), env_.broken_contract());
  }

 private:
  TestEnv& env_;
  BulkActions bulk_;
  TestClient client_;
};

class ServerTarget final : public FuzzTarget {
 public:
  ServerTarget(TestEnv& env, std::unique_ptr<Link> link, int limit,
               std::function<void()> during_handler)
      : env_(env),
        server_(env, std::move(link),
                {limit, limit, kTimeout, kTimeout, 0, 1, kMessageLimit, 500, limit}) {
    Check(server_.endpoint().Start().ok(), "a server starts");
    server_.handler = [this, limit,
                       during_handler = std::move(during_handler)](TestServer::Call& call) {
      Check(std::cmp_less_equal(server_.endpoint().unanswered(), 2 * limit),
            "unfinished calls stay within their limit");
      if (call.stream != nullptr) bulk_.Add(call.stream);
      during_handler();
      if (call.request.size() % 2 == 0) server_.Echo(call);
    };
  }

  OwnedFrame Opening() const override { return Hello(); }

  OwnedFrame Plausible(Input& input) override {
    if (input.ConsumeBool()) return bulk_.Plausible(Nth(requests_), input);
    switch (input.ConsumeIntegralInRange(0, 9)) {
      case 1: {
        const TimePoint sent(Duration(input.ConsumeIntegral<int64_t>()));
        return TimedRequest(Nth(++requests_), sent,
                            absl::Nanoseconds(input.ConsumeIntegral<int64_t>()));
      }
      case 2:
        return Cancel(Nth(requests_));
      case 3:
        return Ping();
      case 4:
        return Hello(AnyText(input));
      case 5:
        return MetadataOf(Nth(requests_ + 1), "key", AnyText(input));
      case 6:
        return LargeHead(Request(Nth(++requests_)), input.ConsumeIntegralInRange<uint32_t>(0, 600));
      case 7:
        return StreamingRequest(Nth(++requests_),
                                Streaming{input.ConsumeIntegralInRange<uint8_t>(1, 3)});
      case 8:
        return {FrameType::kAttachments, 0, Nth(requests_ + 1),
                Fields(uint64_t{0}, input.ConsumeIntegralInRange<uint16_t>(0, 3))};
      default:
        return Request(Nth(++requests_), AnyText(input));
    }
  }

  void Act(Input& input) override {
    if (input.ConsumeBool() && !server_.gone()) return bulk_.Act(server_.endpoint(), input);
    TestServer::Call* const call = AnyRecent(server_.calls(), input);
    switch (input.ConsumeIntegralInRange(0, 7)) {
      case 1:
        return server_.endpoint().GoAway();
      case 2:
        return server_.endpoint().Close(AnyError(input));
      case 3:
        return server_.endpoint().StopAccepting();
      case 4:
        if (!server_.greeting().has_value()) server_.verdict = AnyError(input);
        return;
      case 5:
        if (call != nullptr) server_.Fail(*call, AnyError(input));
        return;
      default:
        if (call != nullptr) server_.Echo(*call);
    }
  }

  void Finish() override {
    env_.Settle();
    server_.endpoint().Close(absl::CancelledError());
    env_.Jump(absl::Seconds(1));
    env_.Settle();
    Check(server_.gone(), "a closed server goes, whatever its client does");
    for (TestServer::Call& call : server_.calls()) server_.Echo(call);
    Check(server_.endpoint().unanswered() == 0, "each request is answered once");
    bulk_.Finish();
    env_.Settle();
    Check(env_.broken_contract().empty(), env_.broken_contract());
  }

 private:
  TestEnv& env_;
  BulkActions bulk_;
  TestServer server_;
  uint64_t requests_ = 0;
};

void Damage(OwnedFrame& frame, Input& input) {
  switch (input.ConsumeIntegralInRange(0, 15)) {
    case 1:
      frame.type = FrameType{input.ConsumeIntegral<uint8_t>()};
      break;
    case 2:
      frame.flags = input.ConsumeIntegral<uint8_t>();
      break;
    case 3:
      frame.ticket = Ticket(input.ConsumeIntegral<uint64_t>());
      break;
    case 4:
      frame.payload = input.ConsumeRandomLengthString(kMinSlotSize);
      break;
    default:
      break;
  }
}

}  // namespace

void Check(bool kept, std::string_view contract) {
  if (kept) return;
  std::cerr << "broken contract: " << contract << '\n';
  std::abort();
}

std::unique_ptr<FuzzTarget> FuzzTarget::Start(Side side, TestEnv& env, std::unique_ptr<Link> link,
                                              Input& input, std::function<void()> during_handler) {
  const int depth = input.ConsumeIntegralInRange(1, 8);
  if (side == Side::kClient) return std::make_unique<ClientTarget>(env, std::move(link), depth);
  return std::make_unique<ServerTarget>(env, std::move(link), depth, std::move(during_handler));
}

std::string AnySlot(FuzzTarget& target, Input& input, uint16_t credits, size_t slot_size) {
  const int kind = input.ConsumeIntegralInRange(0, 7);
  if (kind == 1) return input.ConsumeRandomLengthString(slot_size);
  if (kind == 2)
    return Fields(credits, uint16_t{0}) +
           input.ConsumeRandomLengthString(slot_size - SlotHeader::kSize);

  OwnedSlot slot = {kind == 3 ? input.ConsumeIntegral<uint16_t>() : credits,
                    input.ConsumeIntegral<uint8_t>()};
  for (int frames = input.ConsumeIntegralInRange(0, 7); frames > 0; --frames) {
    Damage(slot.frames.emplace_back(target.Plausible(input)), input);
  }
  return Encode(slot).substr(0, slot_size);
}

absl::Duration AnyPause(Input& input) {
  return absl::Microseconds(int64_t{1} << input.ConsumeIntegralInRange(0, 31));
}

}  // namespace darpc::internal::harness
