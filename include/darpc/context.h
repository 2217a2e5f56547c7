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

// What a Responder answers.
class DeferredCall {
 public:
  // From any thread. With no status, the Responder was dropped.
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

  // The core that runs the handler, and all of the server's.
  const Core& core() const { return connection().core(); }
  std::span<const Core> cores() const { return connection().cores(); }

  // What the caller sent with the request. Not to be trusted.
  virtual const Metadata& metadata() const = 0;

  // Goes to the caller with the reply or the error. It belongs to whoever fills in the reply.
  virtual Metadata& reply_metadata() = 0;

  // The caller's `CallOptions::attachments`. Transfers that are unfinished at the answer are
  // cancelled.
  virtual std::span<const Region> attachments() const = 0;

  // "package.Service/Method".
  virtual std::string_view method() const = 0;

  // Until the caller's deadline: infinite without one, zero once it has passed.
  virtual absl::Duration time_left() const = 0;

  // True once nobody waits for the answer: the caller cancelled, its deadline passed, or the
  // connection ended. A handler that keeps its core busy can learn of the deadline only.
  virtual bool cancelled() const = 0;

  // Has `callback` run on the connection's core if a deferred call is cancelled before its answer
  // reaches that core, so it may run just after another thread has called `Finish`. The call must
  // still be answered. Call this on that core; if the call is cancelled already, `callback` runs at
  // once.
  virtual void OnCancel(absl::AnyInvocable<void()> callback) = 0;

  // Puts the answer off until `Responder::Finish`. The handler should then return OK; an error
  // that it returns, or throws, becomes the answer only if the Responder is dropped unused. Call
  // this from the handler itself, once; a second Responder is empty.
  [[nodiscard]] virtual Responder Defer() = 0;

  // For a handler to return: defers the call, and answers it with the status of `future`.
  virtual absl::Status AnswerWith(Future<> future) = 0;

  // For a handler to return: answers with `work`, run on `owner`, and at once if that is this core.
  // It returns nothing or a Status, and may use the context, request and reply.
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

// The duty to answer one deferred call. Move-only; may be used from any one thread at a time.
// Dropping it unused answers INTERNAL. The Server's destructor waits for it.
class Responder {
 public:
  Responder() = default;
  Responder(Responder&& other) noexcept : call_(std::exchange(other.call_, nullptr)) {}
  Responder& operator=(Responder&& other) noexcept;
  ~Responder();

  // Sends the handler's reply, or the error. From here on the context, request and reply are
  // gone, and this Responder is empty. Does nothing on an empty one.
  void Finish(absl::Status status = absl::OkStatus());

  explicit operator bool() const { return call_ != nullptr; }

 private:
  friend struct internal::PrivateAccess;

  explicit Responder(internal::DeferredCall& call) : call_(&call) {}

  internal::DeferredCall* call_ = nullptr;
};

}  // namespace darpc
