// The linker sends the wrapped functions here. This file is compiled without a sanitizer.

#include "tests/transports/cost/write_recorder.h"

#include <pthread.h>

#include <cstddef>

#include "tests/support/simnic/simnic.h"

namespace darpc::test {
namespace {

constinit thread_local CacheLines* recording = nullptr;
constinit thread_local bool has_own_arena = false;

void Record(const void* address) {
  CacheLines* const lines = recording;
  if (lines == nullptr) return;
  recording = nullptr;  // The next line calls instrumented code.
  if (!simnic::IsInside()) lines->insert(reinterpret_cast<uintptr_t>(address) / 64 * 64);
  recording = lines;
}

}  // namespace

const bool kRecordsEveryWrite = DARPC_WRAPS_STORES;

void RecordWrites(CacheLines* lines) { recording = lines; }

void UseOwnArena() { has_own_arena = true; }

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" int __real_pthread_mutex_lock(pthread_mutex_t* mutex);
extern "C" int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  Record(mutex);
  return __real_pthread_mutex_lock(mutex);
}

#if DARPC_WRAPS_STORES
// Each hook takes the address, and then at most four integers.
#define DARPC_WRAP(hook)                                                               \
  extern "C" uint64_t __real_##hook(void*, uint64_t, uint64_t, uint64_t, uint64_t);    \
  extern "C" uint64_t __wrap_##hook(void* address, uint64_t a, uint64_t b, uint64_t c, \
                                    uint64_t d) {                                      \
    Record(address);                                                                   \
    return __real_##hook(address, a, b, c, d);                                         \
  }
#include "store_hooks.inc"

extern "C" void* __real__Znwm(size_t size);  // This is operator new.
extern "C" void* __wrap__Znwm(size_t size) {
  return __real__Znwm(has_own_arena ? (size + 63) / 64 * 64 : size);
}

// A block that has been freed is the allocator's, which may give it to any thread.
extern "C" size_t __sanitizer_get_allocated_size(const void* block);
extern "C" void __sanitizer_free_hook(const void* block) {
  CacheLines* const lines = recording;
  if (lines == nullptr) return;
  recording = nullptr;
  const auto start = reinterpret_cast<uintptr_t>(block);
  lines->erase(lines->lower_bound(start / 64 * 64),
               lines->lower_bound(start + __sanitizer_get_allocated_size(block)));
  recording = lines;
}
#endif
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace darpc::test
