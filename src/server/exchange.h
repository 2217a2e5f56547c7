#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "darpc/context.h"
#include "src/base/task.h"
#include "src/endpoint/message.h"
#include "src/endpoint/server_endpoint.h"
#include "src/server/method_table.h"

namespace darpc::internal {

class Session;

// One request with its reply, from the handler's start to its answer. It is reused for later calls
// of the same method, so its messages keep the memory that they have grown.
class Exchange final : public Context {
 public:
  explicit Exchange(const BoundMethod& method);

  void Begin(Session& session, const IncomingCall& call);

  // Never throws.
  absl::Status RunHandler();

  void Cancel();

  // For a Responder, from any thread. With no status, the Responder was dropped.
  void Answer(std::optional<absl::Status> status);

  Connection& connection() const override;
  std::string_view method() const override { return method_.name(); }
  absl::Duration time_left() const override;
  bool cancelled() const override;
  void OnCancel(absl::AnyInvocable<void()> callback) override { on_cancel_ = std::move(callback); }
  Responder Defer() override;

  Ticket ticket() const { return ticket_; }
  bool deferred() const { return deferred_; }
  Message& request() { return *request_; }
  Message& reply() { return *reply_; }

 private:
  friend class ExchangePool;

  void Conclude(const absl::Status& status);

  const BoundMethod& method_;
  const std::unique_ptr<Message> request_;
  const std::unique_ptr<Message> reply_;

  Session* session_ = nullptr;
  Ticket ticket_;
  TimePoint deadline_;
  bool deferred_ = false;
  std::atomic<bool> cancelled_ = false;
  Task on_cancel_;
  absl::Status handler_error_;  // What a handler returned although it had deferred.
};

// One core's spare Exchanges.
class ExchangePool {
 public:
  explicit ExchangePool(size_t methods) : spare_(methods) {}

  std::unique_ptr<Exchange> Take(const BoundMethod& method);
  void Return(std::unique_ptr<Exchange> exchange);

 private:
  std::vector<std::vector<std::unique_ptr<Exchange>>> spare_;
};

}  // namespace darpc::internal
