#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "src/base/limits.h"
#include "src/server/call_context.h"

namespace darpc::internal {

// One core's spare Exchanges.
class CallContextPool {
 public:
  // `meters` is empty, or has one for each method.
  CallContextPool(size_t methods, std::span<MethodMeter> meters)
      : spare_(methods), meters_(meters) {}

  std::unique_ptr<CallContext> Take(const BoundMethod& method) {
    Spare& spare = spare_[method.index];
    if (spare.count == 0) [[unlikely]] {
      return std::make_unique<CallContext>(method,
                                           meters_.empty() ? nullptr : &meters_[method.index]);
    }
    return std::move(spare.exchanges[--spare.count]);
  }

  // It keeps none whose messages were large, or it would hoard their memory.
  [[gnu::always_inline]] void Return(std::unique_ptr<CallContext> exchange, size_t reply_size) {
    Spare& spare = spare_[exchange->method_.index];
    if (std::max(exchange->request_size_, reply_size) > kMaxSpareMessage) return;
    if (spare.count == spare.exchanges.size() && !spare.Grow()) return;
    exchange->Reset();
    spare.exchanges[spare.count++] = std::move(exchange);
  }

 private:
  static constexpr size_t kMaxSparePerMethod = 1024;
  static constexpr size_t kMaxSpareMessage = kMaxSlotSize;

  struct alignas(kCacheLine) Spare {  // The pools of all cores are made by one thread.
    [[gnu::noinline]] bool Grow() {
      if (count < kMaxSparePerMethod) exchanges.emplace_back();
      return count < kMaxSparePerMethod;
    }

    std::vector<std::unique_ptr<CallContext>> exchanges;  // Null from `count` on.
    size_t count = 0;
  };

  std::vector<Spare> spare_;
  const std::span<MethodMeter> meters_;
};

}  // namespace darpc::internal
