#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "darpc/connection.h"
#include "darpc/core.h"
#include "darpc/future.h"
#include "darpc/internal/private_access.h"
#include "darpc/metadata.h"
#include "darpc/state.h"

namespace darpc {

class Responder;

namespace internal {

class Cancellation;

// The call that a Responder answers.
class DeferredCall {
 public:
  // Any thread may call this. An empty `status` means that the Responder was dropped.
  virtual void Answer(std::optional<absl::Status> status) = 0;

 protected:
  ~DeferredCall() = default;
};

}  // namespace internal

// One call, as its handler sees it. Like the request and the reply, it belongs to the server and
// lives until the handler answers. Until then the const methods may be used from any thread.
class Context : public StateHolder {
 public:
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  virtual Connection& connection() const = 0;

  // These return the core that runs the handler, and all of the server's cores.
  const Core& core() const { return connection().core(); }
  std::span<const Core> cores() const { return connection().cores(); }

  // Returns the metadata that the caller sent with the request. Do not trust it.
  virtual const Metadata& metadata() const = 0;

  // This is sent with the reply or the error. Only the thread filling in the reply may change it.
  virtual Metadata& reply_metadata() = 0;

  // Sends a gRPC caller its initial metadata; `reply_metadata` is its trailing metadata. Call this
  // on the connection's core, before any streamed reply. Later, or for any other caller, it adds
  // the entries to `reply_metadata`.
  virtual void SendInitialMetadata(const Metadata& metadata) = 0;

  // Returns the caller's `CallOptions::attachments`. The answer cancels unfinished transfers.
  virtual std::span<const Region> attachments() const = 0;

  // Returns "package.Service/Method".
  virtual std::string_view method() const = 0;

  // Returns the time until the caller's deadline: infinite without a deadline, and zero after it.
  virtual absl::Duration time_left() const = 0;

  // Returns true once the caller has cancelled, its deadline has passed, or the connection has
  // ended. A handler that keeps its core busy learns of a cancel within about 40 ms.
  virtual bool cancelled() const = 0;

  // Runs `callback` on the connection's core if a deferred call is cancelled before its answer
  // reaches that core. So it may run just after another thread has called `Finish`. The call must
  // still be answered. Call this on the connection's core. If the call is already cancelled,
  // `callback` runs at once.
  virtual void OnCancel(absl::AnyInvocable<void()> callback) = 0;

  // Defers the answer until `Responder::Finish`. The handler should then return OK. An error that
  // it returns or throws becomes the answer only if the Responder is dropped unused. Call this
  // once, from the handler itself; a second call returns an empty Responder.
  [[nodiscard]] virtual Responder Defer() = 0;

  // Defers the call, and answers it with the status of `future`. The handler returns the result.
  virtual absl::Status AnswerWith(Future<> future) = 0;

  // Runs `work` on `owner`, at once if that is the current core, and answers the call with its
  // result. `work` returns nothing or a Status, and may use the context, request and reply. The
  // handler returns the result of `AnswerOn`.
  template <std::invocable Work>
  absl::Status AnswerOn(const Core& owner, Work work) {
    if (!owner.IsCurrent()) return AnswerWith(owner.Run(std::move(work)));
    if constexpr (std::is_void_v<std::invoke_result_t<Work&>>) {
      work();
      return absl::OkStatus();
    } else {
      return work();
    }
  }

 protected:
  Context() = default;
  ~Context() = default;

 private:
  friend struct internal::PrivateAccess;

  virtual const std::shared_ptr<internal::Cancellation>& cancellation() const = 0;
};

// Answers one deferred call. It is move-only, and one thread at a time may use it. Dropping it
// unused answers INTERNAL. The Server's destructor waits for every Responder.
class Responder {
 public:
  Responder() = default;
  Responder(Responder&& other) noexcept : call_(std::exchange(other.call_, nullptr)) {}
  Responder& operator=(Responder&& other) noexcept;
  ~Responder();

  // Sends the handler's reply, or the error. Afterwards the context, request and reply are invalid,
  // and this Responder is empty. On an empty Responder it does nothing.
  void Finish(absl::Status status = absl::OkStatus());

  explicit operator bool() const { return call_ != nullptr; }

 private:
  friend struct internal::PrivateAccess;

  explicit Responder(internal::DeferredCall& call) : call_(&call) {}

  internal::DeferredCall* call_ = nullptr;
};

}  // namespace darpc
