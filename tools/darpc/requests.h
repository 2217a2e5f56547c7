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

// Reads the requests for one call from JSON. A mistake in the JSON is INVALID_ARGUMENT and says
// where. The constructor's arguments must outlive this object.
class Requests {
 public:
  Requests(Input& input, const pb::MethodDescriptor& method, const Schema& schema);

  // Reads the next request of a client stream. Returns nullopt at the end.
  absl::StatusOr<std::optional<Opaque>> Next();

  // Reads the request of a method without a client stream. The input must hold exactly one.
  absl::StatusOr<Opaque> Only();

 private:
  const Input& input_;
  const pb::MethodDescriptor& method_;
  const Schema& schema_;
  JsonReader reader_;
  JsonCodec codec_;
};

}  // namespace darpc::command
