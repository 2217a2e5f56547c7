#include "src/server/call_queue.h"

namespace darpc::internal {

CallQueue::~CallQueue() {
  while (!empty()) Take(front());
}

void CallQueue::PushFront(std::unique_ptr<CallContext> call) {
  if (!index_.empty()) index_.emplace(call->ticket(), call.get());
  calls_.PushFront(*call.release());
  ++size_;
}

void CallQueue::RemoveFromIndex(const CallContext& call) { index_.erase(call.ticket()); }

CallContext* CallQueue::Find(Ticket ticket) {
  calls_.ForEachFromBack(
      [this](CallContext& call) { return index_.emplace(call.ticket(), &call).second; });
  const auto found = index_.find(ticket);
  return found != index_.end() ? found->second : nullptr;
}

// Later calls may have overtaken a request that came in pieces, but no other request.
std::optional<Ticket> CallQueue::FirstOfUnstarted() {
  std::optional<Ticket> first;
  calls_.ForEach([&](const CallContext& call) {
    if (!first.has_value() && !call.came_in_pieces()) first = call.ticket();
  });
  return first;
}

}  // namespace darpc::internal
