// Code that runs around each call, on either side.

#include <stdexcept>

#include "darpc/v1/health.darpc.h"
#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

using Events = std::vector<std::string>;

std::string NumberIn(const InterceptedCall::Message* message) {
  return message != nullptr ? std::to_string(static_cast<const Note*>(message)->number()) : "none";
}

class Interceptors : public NetworkTest {
 protected:
  // Returns an interceptor that records what it sees, on either side.
  auto TsanAnnotations(const std::string& name, const absl::Status& verdict = {}) {
    return [this, name, verdict](InterceptedCall& call) {
      events_.Add(name + " sees " + NumberIn(call.request()));
      call.OnFinish([this, name](const absl::Status& status, const auto* reply) {
        events_.Add(name + " ends " + absl::StatusCodeToString(status.code()) + " " +
                    NumberIn(reply));
      });
      return verdict;
    };
  }

  Record<std::string> events_;
};
DARPC_INSTANTIATE(Interceptors, AlsoGrpc(Networks()));

TEST_P(Interceptors, RunInOrderAndFinishInReverseBeforeGetReturns) {
  channel_options_.interceptors = {TsanAnnotations("a"), TsanAnnotations("b")};
  server_options_.interceptors = {TsanAnnotations("c"), TsanAnnotations("d")};
  Start();
  ASSERT_TRUE(Echoes(*channel_, 7));
  EXPECT_EQ(events_.items(), (Events{"a sees 7", "b sees 7", "c sees 7", "d sees 7", "d ends OK 7",
                                     "c ends OK 7", "b ends OK 7", "a ends OK 7"}));
}

TEST_P(Interceptors, ErrorOnTheClientSendsNothing) {
  channel_options_.interceptors = {TsanAnnotations("a", absl::AbortedError("no")),
                                   TsanAnnotations("b")};
  Start();
  const absl::Status status = stub_->Echo({}).Get().status();
  EXPECT_TRUE(Is(status, Code::kAborted, "Probe/Echo: no"));
  EXPECT_FALSE(MayHaveRun(status));
  EXPECT_EQ(events_.items(), (Events{"a sees 0", "a ends ABORTED none"}));
}

TEST_P(Interceptors, ErrorOnTheServerGuardsHandlersStreamsAndBuiltInServices) {
  server_options_.interceptors = {
      [](ServerCall& call) { return absl::PermissionDeniedError(std::string(call.method())); }};
  FlowRpc::Service flow;
  server_ = Must(Server::Start(GetParam().AddressOf(0), {&service_, &flow}, server_options_));
  const Channel channel = Must(Connect());
  EXPECT_TRUE(Is(ProbeRpc::Stub(channel).Echo({}).Get(), Code::kPermissionDenied, "Probe/Echo"));
  EXPECT_TRUE(Is(FlowRpc::Stub(channel).Both().Finish().Get(), Code::kPermissionDenied, "Both"));
  EXPECT_TRUE(Is(v1::HealthRpc::Stub(channel).Check({}).Get(), Code::kPermissionDenied, "Check"));
  EXPECT_EQ(service_.runs(), 0);
  server_.reset();
}

TEST_P(Interceptors, CarryMetadataBothWaysAndStateToTheHandlerOfThatCallAlone) {
  channel_options_.interceptors = {[](ClientCall& call) {
    if (!call.metadata().empty()) call.metadata().Add("user", "ada");
    return absl::OkStatus();
  }};
  server_options_.interceptors = {[](ServerCall& call) {
    Context& context = call.context();
    if (const auto user = context.metadata().Find("user")) context.EmplaceState<std::string>(*user);
    call.OnFinish([&context](auto&&...) { context.reply_metadata().Add("seen", "yes"); });
    return absl::OkStatus();
  }};
  service_.SetScript([](Context& context, const Note&, Note& reply) {
    if (const auto* user = context.state<std::string>()) reply.set_data(*user);
    return absl::OkStatus();
  });
  Start();
  const Metadata sent = {{"k", "v"}};
  Metadata back;
  EXPECT_EQ(Must(stub_->Script({}, {.metadata = &sent, .reply_metadata = &back}).Get()).data(),
            "ada");
  EXPECT_EQ(back.Find("seen"), "yes");
  EXPECT_EQ(Must(stub_->Script({}).Get()).data(), "");
}

TEST_P(Interceptors, FinishOnceForADroppedFutureAndADeferredAnswer) {
  channel_options_.interceptors = {TsanAnnotations("a")};
  server_options_.interceptors = {TsanAnnotations("b")};
  Start();
  Future<Note> call = stub_->Hold(Numbered(3));
  HeldCall held = service_.TakeHeld();
  call = {};
  held.Answer();
  EXPECT_EQ(events_.Await(4),
            (Events{"a sees 3", "b sees 3", "a ends CANCELLED none", "b ends OK 3"}));
}

TEST_P(Interceptors, OneThatThrowsFailsItsCallAlone) {
  const LogCapture log;
  server_options_.interceptors = {[](ServerCall& call) {
    call.OnFinish([](auto&&...) { throw std::runtime_error("late"); });
    if (NumberIn(call.request()) == "0") throw std::runtime_error("forged\nline\x1b[2J");
    return absl::OkStatus();
  }};
  Start();
  EXPECT_TRUE(Is(stub_->Echo({}).Get(), Code::kInternal, "an interceptor threw"));
  EXPECT_TRUE(Echoes(*channel_));
  EXPECT_TRUE(log.Has(R"(forged\x0aline\x1b[2J)"));
}

}  // namespace
}  // namespace darpc::test
