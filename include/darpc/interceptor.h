// Code that runs around every call of a channel or a server, for tracing, logging or access
// control. Interceptors run in the order of their list. One that returns an error, or throws, ends
// the call there: neither the later ones nor the handler see it. Several threads may run one at
// once.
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

// A call as an interceptor sees it. Valid until that interceptor returns.
class InterceptedCall {
 public:
  using Message = google::protobuf::MessageLite;

  // `reply` is null after an error, if the server streams, or if nobody takes it.
  using Finisher = absl::AnyInvocable<void(const absl::Status& status, const Message* reply)>;

  InterceptedCall(const InterceptedCall&) = delete;
  InterceptedCall& operator=(const InterceptedCall&) = delete;

  // "package.Service/Method".
  std::string_view method() const { return method_; }

  // Null if the client streams.
  const Message* request() const { return request_; }

  // Has `finisher` run exactly once at the end of the call, before those given earlier. On a server
  // that is on the connection's core, just before the answer leaves, while the Context still lives.
  // On a client it is where the outcome is taken or the future is dropped.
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
  // Starts as a copy of `CallOptions::metadata`, and goes with the request.
  Metadata& metadata() const { return metadata_; }

  // `CallOptions::parent`.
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
  // The handler's own. Its state is the way to hand something on to the handler.
  Context& context() const { return context_; }

 private:
  friend struct internal::PrivateAccess;

  ServerCall(std::string_view method, const Message* request, std::vector<Finisher>& finishers,
             Context& context)
      : InterceptedCall(method, request, finishers), context_(context) {}

  Context& context_;
};

// Runs inside the stub, once however often the call is retried.
using ClientInterceptor = std::function<absl::Status(ClientCall& call)>;

// Runs on the connection's core, for the built-in services too. It must not block or defer the
// call.
using ServerInterceptor = std::function<absl::Status(ServerCall& call)>;

}  // namespace darpc
