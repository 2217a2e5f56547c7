#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "bench/echo_service.h"

namespace darpc::bench {

// Makes one call after another with the same attachment, which comes from the buffer pool.
class BulkCall {
 public:
  static absl::StatusOr<std::vector<BulkCall>> Make(int count, int size, Access access) {
    std::vector<BulkCall> bulk_calls;
    for (int i = 0; i < count; ++i) {
      const absl::StatusOr<Buffer> buffer = Buffer::Allocate(size);
      if (!buffer.ok()) return buffer.status();
      // Untouched pages would all share the kernel's zero page.
      std::ranges::fill(buffer->mutable_bytes(), std::byte{'x'});
      bulk_calls.push_back(BulkCall({*buffer, access}));
    }
    return bulk_calls;
  }

  void Send(const EchoRpc::Stub& stub, uint64_t number) {
    order_.set_number(number);
    if (attachment_.access == Access::kRead) Stamp(attachment_.buffer, number);
    outcome_ = stub.Move(order_, {.attachments = {&attachment_, 1}});
  }

  bool in_flight() const { return outcome_.valid(); }
  bool Ready() { return outcome_.Ready(); }

  // Waits for the call, and checks the stamp.
  absl::Status Collect() {
    absl::Status status = outcome_.Get().status();
    if (!status.ok() || HasStamp(attachment_.buffer, order_.number())) return status;
    return absl::DataLossError("the attachment is not the one that was asked for");
  }

 private:
  explicit BulkCall(Attachment attachment) : attachment_(std::move(attachment)) {}

  Attachment attachment_;
  Order order_;
  Future<Order> outcome_;
};

}  // namespace darpc::bench
