#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "src/base/limits.h"
#include "src/server/call_context.h"

namespace darpc::internal {

// Keeps CallContexts for reuse. A Reactor owns it, and only that Reactor's core may call it.
class CallContextPool {
 public:
  // `meters` is empty, or has an element for each method.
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

  // Destroys a context whose messages were large, because it would hold on to their memory.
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

  // One thread allocates every core's pool, so the pools could otherwise share cache lines.
  struct alignas(kCacheLine) Spare {
    [[gnu::noinline]] bool Grow() {
      if (count < kMaxSparePerMethod) contexts.emplace_back();
      return count < kMaxSparePerMethod;
    }

    std::vector<std::unique_ptr<CallContext>> contexts;  // They are null from `count` on.
    size_t count = 0;
  };

  std::vector<Spare> spare_;
  const std::span<MethodMeter> meters_;
};

}  // namespace darpc::internal
