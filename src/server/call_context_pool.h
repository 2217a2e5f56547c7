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
    return std::move(spare.contexts[--spare.count]);
  }

  // It keeps none whose messages were large, or it would hoard their memory.
  [[gnu::always_inline]] void Return(std::unique_ptr<CallContext> context, size_t reply_size) {
    Spare& spare = spare_[context->method_.index];
    if (std::max(context->request_size_, reply_size) > kMaxSpareMessage) return;
    if (spare.count == spare.contexts.size() && !spare.Grow()) return;
    context->Reset();
    spare.contexts[spare.count++] = std::move(context);
  }

 private:
  static constexpr size_t kMaxSparePerMethod = 1024;
  static constexpr size_t kMaxSpareMessage = kMaxSlotSize;

  struct alignas(kCacheLine) Spare {  // The pools of all cores are made by one thread.
    [[gnu::noinline]] bool Grow() {
      if (count < kMaxSparePerMethod) contexts.emplace_back();
      return count < kMaxSparePerMethod;
    }

    std::vector<std::unique_ptr<CallContext>> contexts;  // Null from `count` on.
    size_t count = 0;
  };

  std::vector<Spare> spare_;
  const std::span<MethodMeter> meters_;
};

}  // namespace darpc::internal
