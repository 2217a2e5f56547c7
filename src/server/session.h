#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/any_invocable.h"
#include "darpc/connection.h"
#include "src/protocol/server_endpoint.h"
#include "src/server/call_runner.h"
#include "src/server/transfer_handle.h"

namespace darpc::internal {

class Reactor;

// The server's Connection: it runs the hooks, and leaves the calls to its CallRunner. Its Reactor
// owns it, and destroys it when the Link has closed and the last handler has answered. Only the
// Loop's holder may call it, except as connection.h allows.
class Session final : public Connection, private ServerProtocol::Owner {
 public:
  Session(Reactor& reactor, uint64_t id, std::unique_ptr<Link> link);

  ServerProtocol& wire() const { return *wire_; }
  EndpointBase& endpoint() const { return wire_->endpoint(); }
  Loop& loop() const;
  const std::shared_ptr<TransferHandle>& transfer_handle();

  CallRunner& calls() { return calls_; }
  bool redirected() const { return redirected_; }

  // Has the ready queue run `task`, if the Session still exists by then. The Endpoint reports its
  // events where the application's code must not run, so that code is reached in this way.
  void RunLater(absl::AnyInvocable<void(Session&)> task);

  void CloseNow(const absl::Status& why);

  // Ends the Session soon, if its Link has closed and its calls are answered.
  void EndIfDone() {
    if (gone_ && calls_.idle()) EndLater();
  }

  uint64_t id() const override { return public_id_; }
  const Peer& peer() const override { return endpoint().link_info().peer; }
  Transport transport() const override { return endpoint().link_info().transport; }
  Protocol protocol() const override { return endpoint().link_info().protocol; }
  bool encrypted() const override { return endpoint().link_info().encrypted; }
  std::optional<uint32_t> queue_pair_number() const override {
    return endpoint().link_info().queue_pair_number;
  }
  std::string_view greeting() const override { return greeting_; }
  std::string_view key_name() const override;
  const Core& core() const override;
  std::span<const Core> cores() const override;
  absl::Status ChooseCore(int index) override;
  absl::StatusOr<Grant> GrantAccess(Buffer buffer, Access access, absl::Duration term) override;
  void Close(absl::Status reason) override;

 private:
  void OnHello(std::string_view greeting, RedirectToken token) override;
  void OnRequest(const IncomingCall& call) override { calls_.OnRequest(call); }
  void OnCancel(Ticket ticket) override { calls_.OnCancel(ticket); }
  void OnUncongested() override { calls_.OnUncongested(); }
  void OnRefused(MethodId method, absl::StatusCode code) override;
  const Method* FindMethod(std::string_view name) override;
  void OnUnauthenticatedCall(const absl::Status& why) override;
  void OnClosing(const absl::Status& why) override;
  void OnGone() override;

  std::unique_ptr<ServerProtocol> NewProtocol(std::unique_ptr<Link> link);
  absl::Status CheckCredentials() const;
  void Admit(RedirectToken token);
  absl::Status RunHooks(RedirectToken token);
  absl::Status RunAcceptHook();
  absl::Status RunOpenHook();
  void Redirect();
  void EndLater();
  void End();

  Reactor& reactor_;
  const uint64_t id_;
  uint64_t public_id_;  // After a redirect, this is the id that the accept hook saw.
  const std::unique_ptr<ServerProtocol> wire_;
  ServerEndpoint* const native_;  // It is the same object, or null for a gRPC client.
  CallRunner calls_;
  std::shared_ptr<TransferHandle> transfer_handle_;  // It is created at first use.
  std::string greeting_;

  bool greeted_ = false;
  bool in_accept_hook_ = false;
  int chosen_core_;
  bool redirected_ = false;
  bool opened_ = false;
  bool gone_ = false;
  absl::Status close_reason_;
};

}  // namespace darpc::internal
