#pragma once

#include <span>
#include <string_view>

#include "darpc/internal/handler.h"
#include "darpc/internal/private_access.h"

namespace darpc {

// The base of every generated `NameRpc::Service`. The application owns it, and it must outlive any
// Server that it is given to. A server with several threads runs its handlers on all of them.
class Service {
 public:
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  virtual ~Service() = default;

 protected:
  // The arguments have static storage. `name` is "package.Service", and `descriptors` a serialised
  // FileDescriptorSet that defines it.
  Service(std::string_view name, std::span<const internal::Handler> handlers,
          std::string_view descriptors)
      : definition_{name, handlers, descriptors} {}

 private:
  friend struct internal::PrivateAccess;

  // This has no public accessor, so that a .proto may use any name for a method.
  internal::ServiceDefinition definition_;
};

}  // namespace darpc
