// The data half of the seam between an Endpoint and a transport.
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

// Why a Link closes when its peer has closed, or died.
inline absl::Status PeerClosed() {
  return absl::UnavailableError("the peer closed the connection");
}

struct LinkInfo {
  Transport transport = Transport::kShm;
  Peer peer;
  std::optional<uint32_t> queue_pair_number;
  size_t slot_size = 0;        // The most that either side sends in one slot.
  int peer_receive_slots = 0;  // The most credits that the peer can give.
};

class LinkObserver {
 public:
  // `slot` is valid during the call, and the peer cannot change it.
  virtual void OnReceived(Bytes slot) = 0;

  // The same for a slot that the peer can still change. False, with nothing done, if it has to be
  // copied first, as all but raw bytes have to.
  virtual bool TryReceiveInPlace(Bytes /*slot*/) { return false; }

  // `Reserve` came back empty, and may now succeed.
  virtual void OnWritable() = 0;

  // Once, last. The observer may destroy the Link from here on.
  virtual void OnClosed(absl::Status why) = 0;

 protected:
  ~LinkObserver() = default;
};

// Moves slots for one connection, reliably and in order, and knows nothing of calls. It belongs to
// its Loop's holder and never blocks. Once started, it may be destroyed only after `OnClosed`.
// One thread makes the Links and Clusters of all Loops, so each takes whole cache lines.
class alignas(kCacheLine) Link {
 public:
  // What a slot is mostly filled with: small frames one by one, or raw bytes in one copy.
  enum class Contents { kCalls, kBulk };

  virtual ~Link() = default;

  const LinkInfo& info() const { return info_; }

  // From a posted task. Posts the first kMinReceiveSlots receive slots. After an error the Link
  // counts as never started.
  virtual absl::Status Start(LinkObserver& observer) = 0;

  // The next send slot, of `info().slot_size` bytes, for writing only. The caller must hold a
  // credit. Empty if there is none; try again after `Flush` or `OnWritable`.
  virtual std::span<std::byte> Reserve(Contents likely) = 0;

  // Queues the start of the reserved slot for sending.
  virtual void Commit(size_t bytes) = 0;

  // Sends all that is committed, with one doorbell. No slot may be reserved at the time.
  virtual void Flush() = 0;

  // Posts again the receive slots that `OnReceived` is done with, and returns how many it posted:
  // each is a credit for the peer.
  virtual int Replenish() = 0;

  // Asks that `Replenish` post more slots than before, if the pool and the queue depth allow.
  virtual void Grow() {}

  // Whether it holds more slots than it started with.
  bool grown() const { return grown_; }

  // Gives back the slots that it has grown by, until the next `Grow`. Those that the device holds
  // come free only by traffic: if there is a result, the caller sends a slot that asks the peer to
  // send that many. No slot may be reserved at the time.
  virtual std::optional<int> Shrink() { return std::nullopt; }

  // Null if the Endpoint has to move bulk bytes in frames. Not after `OnClosed`.
  virtual OneSided* one_sided() { return nullptr; }

  // Checks that the peer's host is there, without its process taking part. Closes if it is not.
  virtual void Probe() {}

  // Stops sending, delivers what has already arrived, then reports `why`. The first call counts.
  virtual void Close(absl::Status why) = 0;

 protected:
  explicit Link(LinkInfo info) : info_(std::move(info)) {}

  void set_grown(bool grown) { grown_ = grown; }

 private:
  const LinkInfo info_;
  bool grown_ = false;
};

}  // namespace darpc::internal
