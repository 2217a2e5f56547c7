#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "darpc/internal/transfer_initiator.h"
#include "src/protocol/endpoint.h"
#include "src/protocol/revoke_timer.h"
#include "src/protocol/wrapped_memory_guard.h"
#include "src/transport/common/one_sided.h"

namespace darpc::internal {

// Returns an error if `buffer` cannot be offered with `access`.
absl::Status CheckOffer(const Buffer& buffer, Access access);

// Returns an error unless a grant's term is positive.
absl::Status CheckTerm(absl::Duration term);

// The memory that this side has opened to its peer: a client's attachments, or a server's grants.
// The BulkState owns it.
//
// The peer can read and write each offer with frames, which this class serves. On rdma, registered
// memory may also get a key for the peer's device. An offer without a key is revoked at once. For
// an offer with a key, the peer is first asked to release it. A revocable key is then revoked, by
// force if the peer is late. If the key is long-lived, a late peer loses the connection.
//
// Read-only pages cannot have a window. The peer then sends a key of its own with each read, and
// this side's device pushes the bytes there.
class OfferedMemory final : private FrameSource {
 public:
  explicit OfferedMemory(Endpoint& endpoint);

  bool empty() const { return offers_.empty(); }
  size_t room() const { return kMaxOffers - offers_.size(); }

  // Returns whether a revocation is waiting for the peer or the device.
  bool closing() const { return closing_ > 0; }

  // Offers get consecutive numbers. Once `guard` is closed, frames find the offer revoked. An offer
  // with a term is revoked at `expiry`, and the peer may release it sooner.
  Offer Open(Buffer buffer, Access access, std::shared_ptr<WrappedMemoryGuard> guard = nullptr,
             TimePoint expiry = kNever);

  // Opens a small buffer for reading, without a key, and sends its bytes along.
  Offer OpenWithContent(Buffer buffer, std::shared_ptr<WrappedMemoryGuard> guard);

  // Runs `then`, perhaps at once, when nothing can touch the memory any more.
  void Revoke(OfferId id, Closure then);

  // Does the same, but leaves it to others to end the offer.
  void AwaitEnd(OfferId id, Closure then);

  // An error means that the peer broke the protocol.
  void OnReleased(const Frame& frame);
  absl::Status OnRead(const Frame& frame);
  absl::Status OnWrite(const Frame& frame);

  // Drops every offer, after the Link has closed.
  void End();

 private:
  enum class KeyState { kNone, kOpening, kOpen, kRevoking };

  struct Entry {
    // Runs `copy` and returns true, unless the buffer's owner has closed the guard.
    template <typename Copy>
    bool TryCopy(Copy copy) const {
      if (guard != nullptr) return guard->Run(buffer, copy);
      copy();
      return true;
    }

    Buffer buffer;
    Access access = {};
    std::shared_ptr<WrappedMemoryGuard> guard;
    KeyState key = KeyState::kNone;
    RemoteKey remote;
    int pushes = 0;  // The device is reading the buffer for this many requests.
    bool closing = false;
    bool released = false;
    RevokeTimer grace;
    std::optional<Timer> term;
    std::vector<Closure> then;
  };

  // A read or write frame from the peer, which is kept until its done frame is sent.
  struct PendingRequest {
    OfferId id;
    uint64_t offset = 0;
    uint64_t left = 0;  // This many bytes remain to be sent.
    bool refused = false;
    bool pushing = false;
  };

  bool Emit() override;

  Offer Add(Buffer buffer, Access access, std::shared_ptr<WrappedMemoryGuard> guard, KeyState key,
            TimePoint expiry = kNever);
  void Push(PendingRequest& request, RemoteKey target);
  bool HasAnswer() const { return !requests_.empty() && !requests_.front().pushing; }
  void OnOpened(OfferId id, std::optional<RemoteKey> remote);
  void Close(OfferId id, Entry& entry);
  void RevokeKey(OfferId id, OneSided::Released released);
  void Remove(OfferId id);

  // Returns null if the offer has been revoked, which the peer may not have known yet.
  const Entry* FindOpen(OfferId id) const;
  absl::Status QueueRequest(const PendingRequest& request, std::optional<RemoteKey> target = {});

  Endpoint& endpoint_;
  uint64_t next_id_;
  absl::node_hash_map<OfferId, Entry> offers_;
  size_t closing_ = 0;
  std::deque<PendingRequest> requests_;
};

}  // namespace darpc::internal
