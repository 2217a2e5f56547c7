#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "src/base/list.h"
#include "src/server/call_context.h"

namespace darpc::internal {

// Owns one connection's calls between their arrival and their start, in order of arrival.
class CallQueue {
 public:
  CallQueue() = default;
  CallQueue(const CallQueue&) = delete;
  CallQueue& operator=(const CallQueue&) = delete;
  ~CallQueue();

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  CallContext& front() { return calls_.front(); }

  void PushBack(std::unique_ptr<CallContext> call) {
    calls_.PushBack(*call.release());
    ++size_;
  }
  void PushFront(std::unique_ptr<CallContext> call);

  std::unique_ptr<CallContext> Take(CallContext& call) {
    call.Unlink();
    --size_;
    if (!index_.empty()) [[unlikely]] {
      RemoveFromIndex(call);
    }
    return std::unique_ptr<CallContext>(&call);
  }

  // Returns null if no waiting call has the ticket.
  CallContext* Find(Ticket ticket);

  // Returns a ticket from which on no call has started, if the queue shows one.
  std::optional<Ticket> FirstOfUnstarted();

 private:
  [[gnu::noinline]] void RemoveFromIndex(const CallContext& call);

  List<CallContext> calls_;
  size_t size_ = 0;

  // Only a cancel needs the index, so `Find` brings it up to date. It covers the oldest calls.
  absl::flat_hash_map<Ticket, CallContext*> index_;
};

}  // namespace darpc::internal
