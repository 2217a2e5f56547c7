#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "darpc/internal/transfer_initiator.h"
#include "src/protocol/copy_guard.h"
#include "src/protocol/endpoint.h"
#include "src/protocol/grace_timer.h"
#include "src/transport/common/one_sided.h"

namespace darpc::internal {

// An error if `buffer` cannot be opened with that access.
absl::Status CheckOffer(const Buffer& buffer, Access access);

// The memory that this side has opened to its peer: a client's attachments, or a server's grants.
//
// The peer can reach each offer with frames, which this side serves. Registered memory on rdma may
// also get a key for the peer's device. Taking an offer back is immediate unless it has a key. If
// it has, the peer is asked to release it. A revocable key is then shut, by force if the peer is
// late. A late peer that has a long-lived key loses the connection.
class Offers final : private FrameSource {
 public:
  explicit Offers(Endpoint& endpoint);

  bool empty() const { return offers_.empty(); }
  size_t room() const { return kMaxOffers - offers_.size(); }

  // Whether one is being taken back, and waits for the peer or the device.
  bool closing() const { return closing_ > 0; }

  // Each has the number after the last. Frames find it taken back once `guard` is closed.
  Offer Open(Buffer buffer, Access access, std::shared_ptr<CopyGuard> guard = nullptr);

  // Runs `then`, perhaps at once, when nothing can touch the memory any more.
  void Revoke(OfferId id, Closure then);

  // An error is the peer's.
  void OnReleased(OfferId id);
  absl::Status OnRead(const Frame& frame);
  absl::Status OnWrite(const Frame& frame);

  // The Link has closed.
  void End();

 private:
  enum class KeyState { kNone, kOpening, kOpen, kRevoking };

  struct Entry {
    // Runs `copy`, which touches the buffer, unless the owner has stopped that.
    template <typename Copy>
    bool TryCopy(Copy copy) const {
      if (guard != nullptr) return guard->Run(buffer, copy);
      copy();
      return true;
    }

    Buffer buffer;
    Access access = {};
    std::shared_ptr<CopyGuard> guard;
    KeyState key = KeyState::kNone;
    RemoteKey remote;
    bool closing = false;
    bool released = false;
    GraceTimer grace;
    std::vector<Closure> then;
  };

  // A read or write by frames, until its done frame is sent.
  struct PendingRequest {
    OfferId id;
    uint64_t offset = 0;
    uint64_t left = 0;  // To send.
    bool refused = false;
  };

  bool Emit() override;

  void OnOpened(OfferId id, std::optional<RemoteKey> remote);
  void Close(OfferId id, Entry& entry);
  void RevokeKey(OfferId id, OneSided::Released released);
  void Remove(OfferId id);

  // Null if it has been taken back, which the peer may not have known.
  const Entry* FindOpen(OfferId id) const;
  absl::Status QueueRequest(const PendingRequest& request);

  Endpoint& endpoint_;
  uint64_t next_id_;
  absl::node_hash_map<OfferId, Entry> offers_;
  size_t closing_ = 0;
  std::deque<PendingRequest> requests_;
};

}  // namespace darpc::internal
