#pragma once

#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace darpc {

// Says when a channel sends a call again. Without any setting it retries a call that a server has
// shed or has not accepted, because no handler has seen that call. If the channel has several
// connections, it also retries an idempotent call whose connection is lost. A call is retried only
// within its deadline, and a streaming call never.
struct RetryPolicy {
  // A call is retried at most this many times. 0 to 100.
  int max_retries = 3;

  // A call of an idempotent method is also retried if it fails with one of these codes.
  std::vector<absl::StatusCode> codes = {};

  // If this is set, a call of an idempotent method that has had no answer for this long is sent
  // once more, to another server if it can be. The first answer counts. A call with a writable
  // attachment is never hedged. 1 µs to 1 h.
  std::optional<absl::Duration> hedge_after = {};

  // The pause before a retry starts at `min_backoff` and doubles up to `max_backoff`. Each pause is
  // shortened at random by up to half. A call whose connection is lost is retried with no pause.
  // Each is 1 ms to 1 h.
  absl::Duration min_backoff = absl::Milliseconds(5);
  absl::Duration max_backoff = absl::Seconds(1);

  // The budget keeps retries from feeding an overload. The channel starts with `budget` tokens, and
  // never has more. Each hedge, and each retry after an answer, takes a token. The channel earns a
  // token for every `successes_per_token` calls that succeed. With default options, a call that has
  // no call options is never shed, and earns nothing. 0 to 1,000,000, and 1 to 1,000.
  int budget = 100;
  int successes_per_token = 10;
};

}  // namespace darpc
