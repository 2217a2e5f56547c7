#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "src/base/text.h"

namespace darpc::internal {

// Counts the bytes of large messages that one connection holds. The last message admitted may
// exceed the limit, so an empty Quota admits any size. Only the Loop's holder may call it.
class Quota {
 public:
  // Counts its bytes while it lives. Any thread may destroy it, even after the Quota is gone.
  class Share {
   public:
    Share() = default;
    Share(Share&&) noexcept = default;
    Share& operator=(Share&& other) noexcept {
      used_.swap(other.used_);
      std::swap(bytes_, other.bytes_);
      return *this;
    }
    ~Share() {
      if (used_ != nullptr) *used_ -= bytes_;
    }

   private:
    friend class Quota;

    std::shared_ptr<std::atomic<size_t>> used_;
    size_t bytes_ = 0;
  };

  explicit Quota(size_t limit) : limit_(limit) {}

  size_t limit() const { return limit_; }
  size_t used() const { return *used_; }
  bool spent(size_t times = 1) const { return *used_ / times >= limit_; }

  Share Take(size_t bytes) {
    *used_ += bytes;
    Share share;
    share.used_ = used_;
    share.bytes_ = bytes;
    return share;
  }

 private:
  const size_t limit_;
  const std::shared_ptr<std::atomic<size_t>> used_ = std::make_shared<std::atomic<size_t>>(0);
};

inline absl::Status QuotaSpent(std::string_view what, size_t limit) {
  return absl::ResourceExhaustedError(Cat("the server holds ", limit, " bytes or more of large ",
                                          what,
                                          " of this connection, its limit (max_unfinished_bytes)"));
}

}  // namespace darpc::internal
