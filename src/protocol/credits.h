#pragma once

#include <utility>

#include "src/base/limits.h"

namespace darpc::internal {

// An Endpoint's count of credits. A credit is the peer's promise of one posted receive slot.
//
// Two rules prevent both deadlock and an endless exchange of credits. The last credit is spent only
// on a slot that returns credits. A slot is sent for its credits alone exactly when some are owed
// and the peer has at most one left, or when wide slots have used many.
class Credits {
 public:
  enum class Verdict { kValid, kSentWithoutCredit, kPromisesTooMany };

  explicit Credits(int peer_receive_slots) : most_(peer_receive_slots) {}

  int available() const { return available_; }

  // Says whether the peer has fewer credits than it started with.
  bool peer_is_short() const { return peer_has_ < kMinReceiveSlots; }

  // Records that this side has posted more receive slots.
  void Owe(int slots) { owed_ += slots; }

  bool CanSend() const { return available_ > 1 || (available_ == 1 && owed_ > 0); }
  bool MustSend() const {
    return (peer_has_ <= 1 || spent_on_wide_slots_ >= kWideCreditsToReturn) && owed_ > 0 &&
           available_ > 0;
  }

  // Pays for one slot, and returns the credits that go in its header.
  int Spend(int cost = 1) {
    available_ -= cost;
    spent_on_wide_slots_ = 0;
    peer_has_ += owed_;
    return std::exchange(owed_, 0);
  }

  // Accounts for a slot that arrived with `returned` credits. An invalid slot changes nothing.
  [[nodiscard]] Verdict Receive(int returned, int cost = 1) {
    if (peer_has_ < cost) return Verdict::kSentWithoutCredit;
    if (available_ + returned > most_) return Verdict::kPromisesTooMany;
    peer_has_ -= cost;
    if (cost > 1) spent_on_wide_slots_ += cost;
    available_ += returned;
    return Verdict::kValid;
  }

 private:
  static constexpr int kWideCreditsToReturn = 16;

  int most_;
  int available_ = kMinReceiveSlots;
  int owed_ = 0;
  int spent_on_wide_slots_ = 0;      // The peer has spent these since this side last sent.
  int peer_has_ = kMinReceiveSlots;  // This includes credits that are in transit, either way.
};

}  // namespace darpc::internal
