#include "tests/protocol/rig/callee.h"

#include <utility>

namespace darpc::internal::rig {

Callee::Callee(Stage& stage, std::unique_ptr<Link> link, const ServerEndpoint::Settings& settings)
    : stage_(stage), endpoint_(stage.loop(), std::move(link), settings, *this) {}

void Callee::Echo(Call& call) {
  if (std::exchange(call.answered, true)) return;
  const Bytes reply =
      AsBytes(std::string_view(call.request).substr(0, endpoint_.max_message_size()));
  if (std::byte* payload = endpoint_.Reply(call.ticket, reply.size())) {
    ByteWriter(payload).Put(reply);
  }
}

void Callee::Fail(Call& call, const absl::Status& status) {
  if (std::exchange(call.answered, true)) return;
  endpoint_.Fail(call.ticket, status, ServerEndpoint::Ran::kMaybe);
}

absl::Status Callee::OnHello(std::string_view greeting, Pass /*pass*/) {
  stage_.Require(!greeting_.has_value() && closing_.ok(), "a client greets once, and first");
  greeting_ = greeting;
  return verdict;
}

void Callee::OnRequest(const IncomingCall& incoming) {
  stage_.Require(serving(), "requests come only between the welcome and the close");
  stage_.Require(generations_.insert(incoming.ticket.generation()).second, "no request runs twice");
  stage_.Require(incoming.deadline > stage_.Now(), "an expired request does not run");
  calls_.push_back(
      {incoming.ticket, incoming.method, incoming.deadline, std::string(AsText(incoming.message))});
  if (incoming.extras != nullptr) calls_.back().stream = incoming.extras->stream;
  if (handler) handler(calls_.back());
  stage_.Require(calls_.back().request == AsText(incoming.message),
                 "a request does not change under its handler");
}

void Callee::OnCancel(Ticket ticket) {
  stage_.Require(serving(), "cancels come only between the welcome and the close");
  cancelled_.push_back(ticket);
}

void Callee::OnClosing(const absl::Status& why) {
  stage_.Require(closing_.ok() && !why.ok(), "an Endpoint closes once, with an error");
  closing_ = why;
}

void Callee::OnGone() {
  stage_.Require(!closing_.ok() && !gone_, "an Endpoint goes once, after it closes");
  gone_ = true;
}

}  // namespace darpc::internal::rig
