#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "tools/darpc/attachments.h"
#include "tools/darpc/session.h"

namespace darpc::command {

// What to call, as the user wrote it.
struct Invocation {
  std::string method;
  std::optional<std::string> json;  // The argument for `Input::Open`.
  AttachmentFlags attachments;
};

// `darpc call`: makes one call of any shape, and prints its replies as they come.
absl::Status Call(const Target& target, const Invocation& invocation);

}  // namespace darpc::command
