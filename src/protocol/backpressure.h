#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>

#include "src/protocol/large_messages.h"
#include "src/protocol/memory_budget.h"

namespace darpc::internal {

// Holds a client back while its server is short of memory. It lets each large request proceed once
// the budget has room for it, and it pauses and resumes the client's other calls. A ServerProtocol
// creates it at first use, if its client can be made to wait.
//
// No wait can deadlock. If no waiting client of the server has had its turn for a minute, the
// waiting requests are refused and the client is resumed. And a client that does not send what it
// has been given room for loses that room to the others.
class Backpressure : public std::enable_shared_from_this<Backpressure> {
 public:
  // Tells the client that a large request may proceed, or with kAllCalls that its pause is over.
  using SendProceed = absl::AnyInvocable<void(Ticket)>;

  Backpressure(const EndpointBase& endpoint, MessageAssembler& incoming, SendProceed send_proceed)
      : endpoint_(endpoint), incoming_(incoming), send_proceed_(std::move(send_proceed)) {}

  // The client waits to be told before it sends this request's pieces.
  void OnLargeRequest(Ticket ticket, size_t size);

  // Call this after telling the client to pause.
  void OnPaused();
  bool paused() const { return paused_; }

  // Goes on with whatever has become possible. Call it whenever the Endpoint has room to send.
  void Advance();

  // Call this when the Endpoint has ended.
  void End();

 private:
  // What the client needs memory for: a large request, or to resume if the ticket is kAllCalls.
  struct Need {
    Ticket ticket;
    size_t size;
  };

  bool IsCurrent(const Need& need) const;
  void StopWaiting();
  void Proceed(MemoryCharge charge);
  void Resume();
  void OnCheck();

  const EndpointBase& endpoint_;
  MessageAssembler& incoming_;
  SendProceed send_proceed_;
  std::deque<Need> needs_;
  bool waiting_ = false;  // The first need is in the budget's queue.
  uint64_t waits_ = 0;    // It tells a late grant from the one that is awaited.
  bool paused_ = false;

  // A client that has been resumed keeps its room for a moment, so that not all are resumed at
  // once.
  MemoryCharge resume_charge_;
  Timer resume_timer_{[this] { resume_charge_ = {}; }};

  Timer check_timer_{[this] { OnCheck(); }};
  uint64_t slots_at_check_ = 0;
  uint64_t grants_at_check_ = 0;
  int checks_without_grant_ = 0;
};

}  // namespace darpc::internal
