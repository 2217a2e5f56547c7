#pragma once

#include "absl/functional/any_invocable.h"

namespace darpc::internal {

// A task for another thread or a later moment. It captures up to two pointers without allocating,
// which the call path relies on.
using Closure = absl::AnyInvocable<void()>;

}  // namespace darpc::internal
