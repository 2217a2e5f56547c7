#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "darpc/dynamic_stub.h"
#include "google/protobuf/descriptor.h"

namespace darpc::command {

enum class Layout { kIndented, kOneLine };

// Converts between JSON and the messages of one type, whose pool must outlive it. It is not
// thread-safe.
class JsonCodec {
 public:
  explicit JsonCodec(const google::protobuf::Descriptor& type);
  ~JsonCodec();

  absl::StatusOr<DynamicStub::Opaque> Parse(const std::string& json);

  // Prints `message`, which may be opaque, with the fields that have their default values. An Any
  // of a type that the pool lacks shows only that type, and a warning is logged.
  absl::Status Print(const google::protobuf::Message& message, Layout layout);

 private:
  class Types;

  const google::protobuf::Descriptor& type_;
  const std::unique_ptr<Types> types_;
};

}  // namespace darpc::command
