#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "darpc/dynamic_stub.h"
#include "tools/darpc/input.h"
#include "tools/darpc/json_codec.h"
#include "tools/darpc/json_reader.h"
#include "tools/darpc/schema.h"

namespace darpc::command {

using Opaque = DynamicStub::Opaque;

// The requests for one call, read from JSON. A mistake in it is INVALID_ARGUMENT and says where.
// The constructor's arguments must outlive it.
class Requests {
 public:
  Requests(Input& input, const pb::MethodDescriptor& method, const Schema& schema);

  // For a method that takes a stream. None at the end.
  absl::StatusOr<std::optional<Opaque>> Next();

  // For any other, whose input must hold exactly one request.
  absl::StatusOr<Opaque> Only();

 private:
  const Input& input_;
  const pb::MethodDescriptor& method_;
  const Schema& schema_;
  JsonReader reader_;
  JsonCodec codec_;
};

}  // namespace darpc::command
