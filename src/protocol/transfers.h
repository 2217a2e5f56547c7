#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <optional>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "src/protocol/endpoint.h"
#include "src/protocol/transfer.h"
#include "src/transport/common/one_sided.h"

namespace darpc::internal {

// This side's reads and writes of the memory that its peer has offered.
//
// Transfers take turns, a chunk at a time, for a few permits of the device's or a few errands by
// frames. When one ends early, what still comes in frames is dropped, and what the device has begun
// runs to its end.
class Transfers final : private FrameSource {
 public:
  // `gone` is the error for an offer that has been taken back.
  Transfers(Endpoint& endpoint, absl::Status gone) : endpoint_(endpoint), gone_(std::move(gone)) {}

  Endpoint& endpoint() const { return endpoint_; }

  std::optional<Offer> Find(OfferId id) const;

  bool any_under_way() const { return under_way_ > 0; }

  // Whether the peer owes something, and a count that rises while the device gets it.
  bool waiting() const { return under_way_ > 0 || !moves_.empty(); }
  uint64_t progress() const { return progress_; }

  // No transfer of that offer goes on beyond it.
  void SetDeadline(OfferId id, TimePoint deadline) { remotes_.at(id).deadline = deadline; }

  void Start(const std::shared_ptr<Transfer>& transfer);

  // Ends its transfers, and tells the peer when the device is done with it.
  void Release(OfferId id);

  // For a Transfer that finishes.
  void Remove(const std::shared_ptr<Transfer>& transfer);

  // An error is the peer's.
  absl::Status OnOffer(const Frame& frame);
  absl::Status OnKey(const Frame& frame);
  absl::Status OnData(const Frame& frame);
  absl::Status OnDone(const Frame& frame);

  // The Link has closed.
  void End(const absl::Status& why);

 private:
  struct Remote {
    Offer offer;
    TimePoint deadline = kNever;
    bool key_awaited = false;
    std::optional<RemoteKey> key;
    bool released = false;
    int moves = 0;  // That the device has.
    absl::flat_hash_set<std::shared_ptr<Transfer>> transfers;
    List<Transfer> awaiting_key;
  };

  // A part of a transfer.
  struct Chunk {
    std::shared_ptr<Transfer> transfer;
    size_t offset;  // In the local buffer. By frames, these two advance.
    size_t size;
  };

  bool Emit() override;

  void Queue(Transfer& transfer, Transfer::Path path);
  void Issue();
  static Chunk NextChunk(List<Transfer>& queue);
  static void CopyToLocal(const Chunk& chunk, Bytes bytes);
  void StartMove(Chunk chunk);
  void OnMoved(const Chunk& chunk, const Buffer& staging, bool moved);
  void OnChunkDone(Transfer& transfer);
  void ForgetIfIdle(OfferId id);

  Endpoint& endpoint_;
  const absl::Status gone_;
  absl::node_hash_map<OfferId, Remote> remotes_;
  size_t under_way_ = 0;
  uint64_t progress_ = 0;
  size_t unsent_releases_ = 0;

  List<Transfer> for_device_;
  std::list<Chunk> moves_;  // Those that the device has.

  List<Transfer> for_frames_;
  std::deque<Chunk> framed_;  // The peer answers them in order.
  size_t framed_sent_ = 0;
};

}  // namespace darpc::internal
