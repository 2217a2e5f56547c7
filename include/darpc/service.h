#pragma once

#include <span>
#include <string_view>

#include "darpc/internal/handler.h"

namespace darpc {

// The base of every generated `NameRpc::Service`. The application owns it, and it must outlive any
// Server that it is given to. A server with several threads runs its handlers on all of them.
class Service {
 public:
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  virtual ~Service() = default;

  // These are not members, so that a .proto is free to use any name for a method.
  friend std::string_view NameOf(const Service& service) { return service.name_; }
  friend std::string_view DescriptorsOf(const Service& service) { return service.descriptors_; }
  friend std::span<const internal::Handler> HandlersOf(const Service& service) {
    return service.handlers_;
  }

 protected:
  // The arguments have static storage. `name` is "package.Service", and `descriptors` a serialised
  // FileDescriptorSet that defines it.
  Service(std::string_view name, std::span<const internal::Handler> handlers,
          std::string_view descriptors)
      : name_(name), handlers_(handlers), descriptors_(descriptors) {}

 private:
  std::string_view name_;
  std::span<const internal::Handler> handlers_;
  std::string_view descriptors_;
};

}  // namespace darpc
