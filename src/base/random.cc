#include "src/base/random.h"

#include <sys/random.h>
#include <unistd.h>

#include <random>
#include <utility>

namespace darpc::internal {

int64_t RandomBetween(int64_t lowest, int64_t highest) {
  thread_local std::mt19937_64 generator;
  thread_local pid_t seeded_for = 0;
  if (const pid_t thread = gettid(); std::exchange(seeded_for, thread) != thread) {
    generator.seed(SystemClock().Now().time_since_epoch().count() ^ int64_t{thread} << 32);
  }
  return std::uniform_int_distribution<int64_t>(lowest, highest)(generator);
}

Duration Jittered(absl::Duration pause) {
  const int64_t nanoseconds = absl::ToInt64Nanoseconds(pause);
  return Duration(RandomBetween(nanoseconds / 2, nanoseconds));
}

uint64_t RandomSecret() {
  uint64_t secret = RandomBetween(1, INT64_MAX);  // This is used if a sandbox forbids getrandom.
  static_cast<void>(getrandom(&secret, sizeof secret, 0) < 0);
  return secret;
}

}  // namespace darpc::internal
