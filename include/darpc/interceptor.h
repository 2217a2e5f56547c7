// An interceptor runs around every call of a channel or a server, for tracing, logging or access
// control. Interceptors run in the order of their list. If an interceptor returns an error or
// throws, the call ends, and neither later interceptors nor the handler see it. Several threads may
// run the same interceptor at once.
#pragma once

#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "darpc/internal/private_access.h"
#include "darpc/metadata.h"

namespace google::protobuf {
class MessageLite;
}

namespace darpc {

class Context;

// A call as an interceptor sees it. It is valid until that interceptor returns.
class InterceptedCall {
 public:
  using Message = google::protobuf::MessageLite;

  // `reply` is null after an error, if the server streams, or if nobody takes it.
  using Finisher = absl::AnyInvocable<void(const absl::Status& status, const Message* reply)>;

  InterceptedCall(const InterceptedCall&) = delete;
  InterceptedCall& operator=(const InterceptedCall&) = delete;

  // Returns "package.Service/Method".
  std::string_view method() const { return method_; }

  // Returns null if the client streams.
  const Message* request() const { return request_; }

  // Runs `finisher` exactly once at the end of the call, before the finishers that were added
  // earlier. On a server it runs on the connection's core just before the answer is sent, while the
  // Context is valid. On a client it runs where the outcome is taken or the future is dropped.
  void OnFinish(Finisher finisher) { finishers_.push_back(std::move(finisher)); }

 protected:
  InterceptedCall(std::string_view method, const Message* request, std::vector<Finisher>& finishers)
      : method_(method), request_(request), finishers_(finishers) {}
  ~InterceptedCall() = default;

 private:
  const std::string_view method_;
  const Message* const request_;
  std::vector<Finisher>& finishers_;
};

class ClientCall final : public InterceptedCall {
 public:
  // This starts as a copy of `CallOptions::metadata`, and is sent with the request.
  Metadata& metadata() const { return metadata_; }

  // Returns `CallOptions::parent`.
  const Context* parent() const { return parent_; }

 private:
  friend struct internal::PrivateAccess;

  ClientCall(std::string_view method, const Message* request, std::vector<Finisher>& finishers,
             Metadata& metadata, const Context* parent)
      : InterceptedCall(method, request, finishers), metadata_(metadata), parent_(parent) {}

  Metadata& metadata_;
  const Context* const parent_;
};

class ServerCall final : public InterceptedCall {
 public:
  // Returns the handler's context. Use its state to pass data to the handler.
  Context& context() const { return context_; }

 private:
  friend struct internal::PrivateAccess;

  ServerCall(std::string_view method, const Message* request, std::vector<Finisher>& finishers,
             Context& context)
      : InterceptedCall(method, request, finishers), context_(context) {}

  Context& context_;
};

// A ClientInterceptor runs inside the stub, once for each call, even if the call is retried.
using ClientInterceptor = std::function<absl::Status(ClientCall& call)>;

// A ServerInterceptor runs on the connection's core, for the built-in services too. It must not
// block or defer the call.
using ServerInterceptor = std::function<absl::Status(ServerCall& call)>;

}  // namespace darpc
