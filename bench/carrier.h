#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "bench/echo_service.h"

namespace darpc::bench {

// An attachment from the pool that goes with one call after another.
class Carrier {
 public:
  static absl::StatusOr<std::vector<Carrier>> Make(int count, int size, Access access) {
    std::vector<Carrier> carriers;
    for (int i = 0; i < count; ++i) {
      const absl::StatusOr<Buffer> buffer = Buffer::Allocate(size);
      if (!buffer.ok()) return buffer.status();
      std::ranges::fill(buffer->mutable_bytes(), std::byte{'x'});  // Or all would be one zero page.
      carriers.push_back(Carrier({*buffer, access}));
    }
    return carriers;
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
  explicit Carrier(Attachment attachment) : attachment_(std::move(attachment)) {}

  Attachment attachment_;
  Order order_;
  Future<Order> outcome_;
};

}  // namespace darpc::bench
