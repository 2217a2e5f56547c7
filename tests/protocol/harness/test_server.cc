#include "tests/protocol/harness/test_server.h"

#include <utility>

namespace darpc::internal::harness {

TestServer::TestServer(TestEnv& env, std::unique_ptr<Link> link,
                       const ServerEndpoint::Settings& settings)
    : env_(env), endpoint_(env.loop(), std::move(link), settings, *this) {}

void TestServer::Echo(Call& call) {
  if (std::exchange(call.answered, true)) return;
  const Bytes reply =
      AsBytes(std::string_view(call.request).substr(0, endpoint_.max_message_size()));
  if (!endpoint_.IsSmall(reply.size()))
    return endpoint_.ReplyLarge(call.ticket, MessageBuffer(reply));
  if (std::byte* payload = endpoint_.Reply(call.ticket, reply.size())) {
    ByteWriter(payload).Put(reply);
  }
}

void TestServer::Fail(Call& call, const absl::Status& status) {
  if (std::exchange(call.answered, true)) return;
  endpoint_.Fail(call.ticket, status, ServerEndpoint::Ran::kMaybe);
}

void TestServer::OnHello(std::string_view greeting, RedirectToken /*token*/) {
  env_.Require(!greeting_.has_value() && closing_.ok(), "a client greets once, and first");
  greeting_ = greeting;
  verdict.ok() ? endpoint_.Welcome() : endpoint_.Close(verdict);
}

void TestServer::OnRequest(const IncomingCall& incoming) {
  env_.Require(serving(), "requests come only between the welcome and the close");
  env_.Require(generations_.insert(incoming.ticket.generation()).second, "no request runs twice");
  env_.Require(incoming.deadline > env_.Now(), "an expired request does not run");
  calls_.push_back(
      {incoming.ticket, incoming.method, incoming.deadline, std::string(AsText(incoming.message))});
  if (incoming.extras != nullptr) calls_.back().stream = incoming.extras->stream;
  if (handler) handler(calls_.back());
  env_.Require(calls_.back().request == AsText(incoming.message),
               "a request does not change under its handler");
}

void TestServer::OnCancel(Ticket ticket) {
  env_.Require(serving(), "cancels come only between the welcome and the close");
  cancelled_.push_back(ticket);
}

void TestServer::OnClosing(const absl::Status& why) {
  env_.Require(closing_.ok() && !why.ok(), "an Endpoint closes once, with an error");
  closing_ = why;
}

void TestServer::OnGone() {
  env_.Require(!closing_.ok() && !gone_, "an Endpoint goes once, after it closes");
  gone_ = true;
}

}  // namespace darpc::internal::harness
