#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "darpc/connection.h"
#include "src/protocol/server_endpoint.h"
#include "src/server/call_context.h"
#include "src/server/transfer_handle.h"

namespace darpc::internal {

class Reactor;

// The server's Connection: it runs the hooks and handlers, and holds the deferred calls. Its
// Reactor owns it, and destroys it when the Link has closed and the last handler has answered. Only
// that core may call it, except as connection.h allows.
class Session final : public Connection, private ServerEndpoint::Owner {
 public:
  Session(Reactor& reactor, uint64_t id, std::unique_ptr<Link> link);

  ServerEndpoint& endpoint() { return endpoint_; }
  const ServerEndpoint& endpoint() const { return endpoint_; }
  Loop& loop() const;
  const std::shared_ptr<TransferHandle>& transfer_handle();

  void OnDeferredAnswer(CallContext& context, const absl::Status& status);

  bool redirected() const { return redirected_; }

  // Returns the method of any one unanswered deferred call, or an empty string.
  std::string_view AnyDeferredMethod() const;

  uint64_t id() const override { return public_id_; }
  const Peer& peer() const override { return endpoint_.link_info().peer; }
  Transport transport() const override { return endpoint_.link_info().transport; }
  std::optional<uint32_t> queue_pair_number() const override {
    return endpoint_.link_info().queue_pair_number;
  }
  std::string_view greeting() const override { return greeting_; }
  std::string_view key_name() const override;
  const Core& core() const override;
  std::span<const Core> cores() const override;
  absl::Status ChooseCore(int index) override;
  absl::StatusOr<Grant> GrantAccess(Buffer buffer, Access access) override;
  void Close(absl::Status reason) override;

 private:
  absl::Status OnHello(std::string_view greeting, RedirectToken token) override;
  void OnRequest(const IncomingCall& call) override;
  void OnRefused(MethodId method, absl::StatusCode code) override;
  void OnCancel(Ticket ticket) override;
  void OnClosing(const absl::Status& why) override;
  void OnGone() override;

  absl::Status RunAcceptHook();
  absl::Status RunOpenHook();
  void Redirect();
  absl::Status RunHandler(CallContext& context);
  [[gnu::noinline]] void AddDeferred(std::unique_ptr<CallContext> context,
                                     const absl::Status& status);
  [[gnu::cold]] void RefuseMismatch(const IncomingCall& call, const BoundMethod* method);
  [[gnu::cold]] void RefuseUnparsable(const IncomingCall& call, const Message& request);
  void Answer(std::unique_ptr<CallContext> context, const absl::Status& status);
  void SendReply(CallContext& context, size_t size);
  void AnswerSlow(CallContext& context, const absl::Status& returned, size_t size);
  absl::Status CheckReply(const CallContext& context, size_t size);
  absl::Status SendMetadata(CallContext& context);
  void AnswerDeferred(Ticket ticket, const absl::Status& status);
  void EndIfDone();

  Reactor& reactor_;
  const uint64_t id_;
  uint64_t public_id_;  // After a redirect, this is the id that the accept hook saw.
  ServerEndpoint endpoint_;
  MethodId last_id_ = {};  // A client often calls one method many times in a row.
  const BoundMethod* last_method_ = nullptr;
  std::shared_ptr<TransferHandle> transfer_handle_;  // It is created at first use.
  std::string greeting_;
  absl::flat_hash_map<Ticket, std::unique_ptr<CallContext>> deferred_;
  bool greeted_ = false;
  bool in_accept_hook_ = false;
  int chosen_core_;
  bool redirected_ = false;
  bool opened_ = false;
  bool gone_ = false;
  absl::Status close_reason_;
};

}  // namespace darpc::internal
