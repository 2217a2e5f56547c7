#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "src/protocol/wire.h"

namespace darpc::internal {

// Maps tickets to the calls in flight, for the ClientEndpoint that owns it. A ticket is never
// issued twice, so a late reply finds no call. The table grows to the peak number of calls.
template <typename Call>
class TicketTable {
 public:
  size_t size() const { return size_; }
  uint64_t last_generation() const { return last_generation_; }

  // The caller keeps `size()` within kMaxQueueDepth.
  [[gnu::always_inline]] Ticket Issue(Call& call) {
    if (size_ == capacity_) [[unlikely]] {
      Grow();
    }
    const uint16_t index = free_indexes_[size_++];
    const Ticket ticket(index, ++last_generation_);
    entries_[index] = {ticket, &call};
    return ticket;
  }

  // These accept any value that a peer may send, and return null unless the ticket is live.
  Call* Find(Ticket ticket) const {
    if (ticket.index() >= capacity_) return nullptr;
    const Entry& entry = entries_[ticket.index()];
    return entry.ticket == ticket ? entry.call : nullptr;
  }
  Call* Release(Ticket ticket) {
    if (Find(ticket) == nullptr) return nullptr;
    free_indexes_[--size_] = ticket.index();
    return std::exchange(entries_[ticket.index()].call, nullptr);
  }

  // Releases every ticket whose generation is above `generation`.
  std::vector<Call*> ReleaseAfter(uint64_t generation) {
    std::vector<Call*> calls;
    for (const Entry& entry : entries_) {
      if (entry.call != nullptr && entry.ticket.generation() > generation) {
        calls.push_back(Release(entry.ticket));
      }
    }
    return calls;
  }

 private:
  struct Entry {
    Ticket ticket;
    Call* call = nullptr;
  };

  [[gnu::noinline]] void Grow() {
    free_indexes_.push_back(static_cast<uint16_t>(capacity_++));
    entries_.emplace_back();
  }

  std::vector<Entry> entries_;
  std::vector<uint16_t> free_indexes_;  // The elements from `size_` on form a stack.
  size_t capacity_ = 0;
  size_t size_ = 0;
  uint64_t last_generation_ = 0;
};

}  // namespace darpc::internal
