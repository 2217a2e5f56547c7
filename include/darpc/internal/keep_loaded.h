// Keeps code that uses darpc from being unloaded. Not for applications.
#pragma once

namespace darpc::internal {

// Makes `dlclose` leave the shared object that holds `variable` in memory.
bool KeepLoaded(const bool* variable);

// The library's threads outlive its objects, and run both its code and its users' destructors and
// callbacks. This variable is hidden, so each shared object that includes it has its own.
[[gnu::visibility("hidden")]] inline const bool kKeptLoaded = KeepLoaded(&kKeptLoaded);

}  // namespace darpc::internal
