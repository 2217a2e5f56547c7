// How a generated Service hands its methods to the server. Not for applications.
#pragma once

#include <memory>

#include "absl/status/status.h"
#include "darpc/context.h"
#include "darpc/internal/call.h"
#include "darpc/internal/method.h"

namespace darpc {
class Service;
}

namespace darpc::internal {

// One method with its types erased.
struct Handler {
  const Method* method;
  std::unique_ptr<Message> (*new_request)();
  std::unique_ptr<Message> (*new_reply)();
  absl::Status (*run)(Service& service, Context& context, const Message& request, Message& reply);
};

template <typename Member>
struct HandlerTraits;

template <typename Owner, typename Request, typename Reply>
struct HandlerTraits<absl::Status (Owner::*)(Context&, const Request&, Reply&)> {
  static std::unique_ptr<Message> NewRequest() { return std::make_unique<Request>(); }
  static std::unique_ptr<Message> NewReply() { return std::make_unique<Reply>(); }

  template <auto kMember>
  static absl::Status Run(Service& service, Context& context, const Message& request,
                          Message& reply) {
    return (static_cast<Owner&>(service).*kMember)(context, static_cast<const Request&>(request),
                                                   static_cast<Reply&>(reply));
  }
};

// The Handler that serves `method` with `kMember`, a virtual function of a generated Service.
template <auto kMember>
constexpr Handler MakeHandler(const Method& method) {
  using Traits = HandlerTraits<decltype(kMember)>;
  return {&method, &Traits::NewRequest, &Traits::NewReply, &Traits::template Run<kMember>};
}

// The answer of a method that was not overridden.
absl::Status Unimplemented(const Method& method);

}  // namespace darpc::internal
