#include "src/base/option_check.h"

#include "src/base/limits.h"
#include "src/base/text.h"

namespace darpc::internal {

OptionCheck& OptionCheck::Range(std::string_view name, int64_t value, int64_t lowest,
                                int64_t highest) {
  if (value < lowest || value > highest) Fail(name, Cat(value), Cat(lowest, " to ", highest));
  return *this;
}

OptionCheck& OptionCheck::Range(std::string_view name, absl::Duration value, absl::Duration lowest,
                                absl::Duration highest) {
  if (value < lowest || value > highest) {
    Fail(name, absl::FormatDuration(value),
         Cat(absl::FormatDuration(lowest), " to ", absl::FormatDuration(highest)));
  }
  return *this;
}

OptionCheck& OptionCheck::Interval(std::string_view name, absl::Duration value) {
  return Range(name, value, absl::Milliseconds(1), absl::Hours(1));
}

OptionCheck& OptionCheck::All(const PollOptions& poll) {
  return Range("poll.mode", static_cast<int>(poll.mode), 0, static_cast<int>(Polling::kBlocking))
      .Range("poll.spin", poll.spin, absl::ZeroDuration(), absl::Seconds(1))
      .Range("poll.batch", poll.batch, 1, kMaxPollBatch);
}

OptionCheck& OptionCheck::All(const LinkOptions& link) {
  return Range("link.slot_size", link.slot_size, kMinSlotSize, kMaxSlotSize)
      .Range("link.bulk_slot_size", link.bulk_slot_size.value_or(kMinSlotSize), kMinSlotSize,
             kMaxSlotSize)
      .Range("link.receive_queue_depth", link.receive_queue_depth, kMinReceiveSlots, kMaxSlots)
      .Range("link.send_queue_depth", link.send_queue_depth, 1, kMaxSlots)
      .Range("link.inline_size", link.inline_size, 0, 1024)
      .Range("link.connections_per_cq", link.connections_per_cq, 1, kMaxConnectionsPerCq)
      .Range("link.retry_count", link.retry_count, 0, 7)
      .Range("link.rnr_retry_count", link.rnr_retry_count, 0, 7)
      .Range("link.ack_timeout", link.ack_timeout, absl::Microseconds(8), absl::Minutes(1))
      .Range("link.traffic_class", link.traffic_class.value_or(0), 0, 255)
      .Interval("link.revoke_grace", link.revoke_grace);
}

void OptionCheck::Fail(std::string_view name, std::string_view value, std::string_view range) {
  status_.Update(absl::InvalidArgumentError(
      Cat("invalid option: ", name, " is ", value, "; the valid range is ", range)));
}

}  // namespace darpc::internal
