// The interfaces between an Endpoint and the transport that carries its slots.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "darpc/transport.h"
#include "src/base/bytes.h"
#include "src/base/limits.h"

namespace darpc::internal {

class OneSided;

enum class Side { kClient, kServer };

constexpr Side Opposite(Side side) { return side == Side::kClient ? Side::kServer : Side::kClient; }

// Returns the status with which a Link closes when its peer has closed or died.
inline absl::Status PeerClosed() {
  return absl::UnavailableError("the peer closed the connection");
}

struct LinkInfo {
  Transport transport = Transport::kShm;
  Peer peer;
  std::optional<uint32_t> queue_pair_number;
  size_t slot_size = 0;        // Neither side sends more bytes in one slot.
  int peer_receive_slots = 0;  // The peer can give at most this many credits.
  std::optional<int> traffic_class = {};
  // With gRPC the slots are just pieces of a byte stream, cut anywhere, and cost no credits.
  Protocol protocol = Protocol::kDarpc;
  bool encrypted = false;
};

// Receives a Link's events. The Loop's holder makes every call.
class LinkObserver {
 public:
  // `slot` is valid during the call, and the peer cannot change it.
  virtual void OnReceived(Bytes slot) = 0;

  // Receives a slot that the peer can still change, and which may be wide. Everything but raw bulk
  // bytes has to be copied to `scratch`, which has room for the slot, before it is parsed.
  virtual void OnReceivedInPlace(Bytes slot, std::byte* scratch) = 0;

  // `Reserve` returned an empty span earlier, and may now succeed.
  virtual void OnWritable() = 0;

  // This is the last call, and comes once. The observer may destroy the Link from here on.
  virtual void OnClosed(absl::Status why) = 0;

 protected:
  ~LinkObserver() = default;
};

// Moves slots for one connection, reliably and in order, and knows nothing of calls. Only its
// Loop's holder may use it, and it never blocks. Once started, it may be destroyed only after
// `OnClosed`. One thread allocates the Links and Clusters of all Loops, so each is aligned to avoid
// false sharing.
class alignas(kCacheLine) Link {
 public:
  virtual ~Link() = default;

  const LinkInfo& info() const { return info_; }

  // Returns how many credits a slot of this size costs.
  int CreditsFor(size_t bytes) const {
    return bytes <= info_.slot_size ? 1 : static_cast<int>((bytes - 1) / info_.slot_size + 1);
  }

  // Posts the first kMinReceiveSlots receive slots. Call it from a posted task. After an error the
  // Link counts as never started.
  virtual absl::Status Start(LinkObserver& observer) = 0;

  // Returns the next send slot, of `info().slot_size` write-only bytes. The caller must hold a
  // credit. If no slot is free the span is empty; try again after `Flush` or `OnWritable`.
  virtual std::span<std::byte> Reserve() = 0;

  // Does the same for a slot that will mostly get raw bytes. The Link may return a wide slot, which
  // joins up to `credits` slots. Once committed, it costs a credit for each slot that it has begun.
  virtual std::span<std::byte> ReserveForBulk(int /*credits*/) { return Reserve(); }

  // Queues the first `bytes` of the reserved slot for sending.
  virtual void Commit(size_t bytes) = 0;

  // Sends all that is committed, with one doorbell. No slot may be reserved at the time.
  virtual void Flush() = 0;

  // Returns how many receive slots have been posted again since the last call: each is a credit for
  // the peer. The Link may hold some slots back, but only while at least two are posted.
  virtual int Replenish() = 0;

  // Asks that `Replenish` post more slots than before, if the pool and the queue depth allow.
  virtual void Grow() {}

  // Gives back the extra slots beyond the Link's fair share. No slot may be reserved at the time.
  virtual void Rebalance() {}

  // Tells whether the Link holds or wants more slots than it started with.
  bool grown() const { return grown_; }

  // Gives back the extra slots, until the next `Grow`. Only traffic frees the slots that the device
  // holds, so if this returns a number, the caller sends a slot that asks the peer to send that
  // many. No slot may be reserved at the time.
  virtual std::optional<int> Shrink() { return std::nullopt; }

  // Returns null if bulk bytes must travel in frames. Do not call it after `OnClosed`.
  virtual OneSided* one_sided() { return nullptr; }

  // Closes the Link if the peer's host does not answer. The peer's process takes no part.
  virtual void Probe() {}

  // Counts the bytes that were sent and have yet to reach the peer's host. Only tcp knows that.
  virtual size_t undelivered() const { return 0; }

  // Stops sending, delivers what has already arrived, then reports the first call's `why`.
  virtual void Close(absl::Status why) = 0;

 protected:
  explicit Link(LinkInfo info) : info_(std::move(info)) {}

  void set_grown(bool grown) { grown_ = grown; }

 private:
  const LinkInfo info_;
  bool grown_ = false;
};

}  // namespace darpc::internal
