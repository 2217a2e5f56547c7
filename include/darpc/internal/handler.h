// A generated Service hands its methods to the server with these types. Not for applications.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "darpc/context.h"
#include "darpc/internal/message.h"
#include "darpc/internal/method.h"
#include "darpc/stream.h"

namespace darpc {
class Service;
}

namespace darpc::internal {

// A handler's request and reply, or its Reader and Writer, with their types erased. A CallContext
// owns it and reuses it for later calls.
class Arguments {
 public:
  virtual ~Arguments() = default;

  // Points the Reader and the Writer at the next call's stream.
  virtual void Bind(const std::shared_ptr<UntypedStream>& stream) = 0;

  virtual absl::Status Run(Service& service, Context& context) = 0;

  // Each is null if that side streams.
  Message* request = nullptr;
  Message* reply = nullptr;
};

struct Handler {
  const Method* method;
  std::unique_ptr<Arguments> (*new_arguments)();
};

struct ServiceDefinition {
  std::string_view name;
  std::span<const Handler> handlers;
  std::string_view descriptors;
};

// Holds a message. The specialisation below holds a Reader or a Writer.
template <typename T>
struct Argument {
  Message* message() { return &value; }
  void Bind(const std::shared_ptr<UntypedStream>& /*stream*/) {}

  T value;
};

template <typename T>
  requires std::constructible_from<T, std::shared_ptr<UntypedStream>>
struct Argument<T> {
  Message* message() { return nullptr; }
  void Bind(const std::shared_ptr<UntypedStream>& stream) { value = T(stream); }

  T value{nullptr};
};

template <auto kMember, typename Member = decltype(kMember)>
class ArgumentsOf;

template <auto kMember, typename Owner, typename In, typename Out>
class ArgumentsOf<kMember, absl::Status (Owner::*)(Context&, In&, Out&)> final : public Arguments {
 public:
  ArgumentsOf() {
    request = in_.message();
    reply = out_.message();
  }

  static std::unique_ptr<Arguments> New() { return std::make_unique<ArgumentsOf>(); }

  void Bind(const std::shared_ptr<UntypedStream>& stream) override {
    in_.Bind(stream);
    out_.Bind(stream);
  }

  absl::Status Run(Service& service, Context& context) override {
    return (static_cast<Owner&>(service).*kMember)(context, in_.value, out_.value);
  }

 private:
  Argument<std::remove_const_t<In>> in_;
  Argument<Out> out_;
};

// Returns a Handler that serves `method` with `kMember`, a virtual function of a generated Service.
template <auto kMember>
constexpr Handler MakeHandler(const Method& method) {
  return {&method, &ArgumentsOf<kMember>::New};
}

// Returns the answer of a method that was not overridden.
absl::Status Unimplemented(const Method& method);

}  // namespace darpc::internal
