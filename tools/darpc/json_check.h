#pragma once

#include <optional>
#include <string>

#include "tools/darpc/json_reader.h"
#include "tools/darpc/schema.h"

namespace darpc::command {

struct Mismatch {
  Position position;
  std::string problem;
};

// Finds the first name or shape in `value` that does not fit `type`, at any depth. It checks only
// those numbers and strings that Protocol Buffers would misread or explain badly.
std::optional<Mismatch> FindMismatch(const JsonValue& value, const pb::Descriptor& type,
                                     const Schema& schema);

}  // namespace darpc::command
