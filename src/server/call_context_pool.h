#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "src/base/limits.h"
#include "src/server/call_context.h"

namespace darpc::internal {

// Keeps CallContexts for reuse, with the history of each method. A Reactor owns it, and only that
// Reactor's core may call it.
class CallContextPool {
 public:
  // `meters` is empty, or has an element for each method.
  CallContextPool(size_t methods, std::span<MethodMeter> meters)
      : spare_(methods), meters_(meters) {}

  CallContextPool(const CallContextPool&) = delete;
  CallContextPool& operator=(const CallContextPool&) = delete;
  ~CallContextPool() {
    for (SpareContexts& spares : spare_) {
      while (spares.first != nullptr) Pop(spares);
    }
  }

  std::unique_ptr<CallContext> Take(const BoundMethod& method) {
    SpareContexts& spares = spare_[method.index];
    if (spares.first == nullptr) [[unlikely]] {
      return std::make_unique<CallContext>(
          method, meters_.empty() ? nullptr : &meters_[method.index], spares);
    }
    return Pop(spares);
  }

  const MethodHistory& history(const BoundMethod& method) const {
    return spare_[method.index].history;
  }

  // Destroys a context whose messages were large, because it would hold on to their memory.
  [[gnu::always_inline]] static void Return(std::unique_ptr<CallContext> context,
                                            size_t reply_size) {
    SpareContexts& spares = context->spares_;
    if (std::max(context->request_size_, reply_size) > kMaxSpareMessage ||
        spares.count == kMaxSparePerMethod)
      return;
    context->Reset();
    context->next_spare_ = spares.first;
    spares.first = context.release();
    ++spares.count;
  }

 private:
  static constexpr size_t kMaxSparePerMethod = 1024;
  static constexpr size_t kMaxSpareMessage = kMaxSlotSize;

  static std::unique_ptr<CallContext> Pop(SpareContexts& spares) {
    --spares.count;
    return std::unique_ptr<CallContext>(std::exchange(spares.first, spares.first->next_spare_));
  }

  std::vector<SpareContexts> spare_;
  const std::span<MethodMeter> meters_;
};

}  // namespace darpc::internal
