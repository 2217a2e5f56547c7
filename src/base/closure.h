#pragma once

#include "absl/functional/any_invocable.h"

namespace darpc::internal {

// Work for another thread or a later moment. Up to two pointers are captured without allocation,
// which the call path relies on.
using Closure = absl::AnyInvocable<void()>;

}  // namespace darpc::internal
