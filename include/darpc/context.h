#pragma once

#include <string_view>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "darpc/connection.h"

namespace darpc {

class Responder;

// One call, as its handler sees it. Like the request and the reply, it belongs to the server and
// lives until the handler answers. Until then the const methods may be used from any thread.
class Context {
 public:
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  virtual Connection& connection() const = 0;

  // "package.Service/Method".
  virtual std::string_view method() const = 0;

  // Until the caller's deadline: infinite without one, zero once it has passed.
  virtual absl::Duration time_left() const = 0;

  // True once nobody waits for the answer: the caller cancelled, its deadline passed, or the
  // connection ended. A handler that keeps its core busy can learn of the deadline only.
  virtual bool cancelled() const = 0;

  // Has `callback` run on the connection's core if a deferred call is cancelled before its answer
  // reaches that core, so it may run just after another thread has called `Finish`. The call must
  // still be answered. Call this from the handler itself.
  virtual void OnCancel(absl::AnyInvocable<void()> callback) = 0;

  // Puts the answer off until `Responder::Finish`. The handler should then return OK; an error
  // that it returns, or throws, becomes the answer only if the Responder is dropped unused. Call
  // this from the handler itself, once; a second Responder is empty.
  [[nodiscard]] virtual Responder Defer() = 0;

 protected:
  Context() = default;
  ~Context() = default;
};

namespace internal {
class Exchange;
}

// The duty to answer one deferred call. Move-only; may be used from any one thread at a time.
// Dropping it unused answers INTERNAL. The Server's destructor waits for it.
class Responder {
 public:
  Responder() = default;
  explicit Responder(internal::Exchange& exchange) : exchange_(&exchange) {}
  Responder(Responder&& other) noexcept : exchange_(std::exchange(other.exchange_, nullptr)) {}
  Responder& operator=(Responder&& other) noexcept;
  ~Responder();

  // Sends the handler's reply, or the error. From here on the context, request and reply are
  // gone, and this Responder is empty. Does nothing on an empty one.
  void Finish(absl::Status status = absl::OkStatus());

  explicit operator bool() const { return exchange_ != nullptr; }

 private:
  internal::Exchange* exchange_ = nullptr;
};

}  // namespace darpc
