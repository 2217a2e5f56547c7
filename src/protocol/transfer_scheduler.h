#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "src/protocol/endpoint.h"
#include "src/protocol/transfer.h"
#include "src/transport/common/one_sided.h"

namespace darpc::internal {

// Schedules this side's reads and writes of the peer's offers. The BulkState owns it.
//
// Transfers take turns, a chunk at a time, because only a few chunks may be under way on the device
// or in frames. When a transfer ends early, frames that still arrive for it are dropped, and work
// that the device has begun runs to its end.
class TransferScheduler final : private FrameSource {
 public:
  // `gone` is the error for an offer that has been revoked.
  TransferScheduler(Endpoint& endpoint, absl::Status gone)
      : endpoint_(endpoint), gone_(std::move(gone)) {}

  Endpoint& endpoint() const { return endpoint_; }

  std::optional<Offer> Find(OfferId id) const;

  // Says whether a transfer is under way, or an offer with a term has yet to be used and dropped.
  bool in_use() const { return under_way_ > 0 || offers_with_term_ > 0; }

  // `waiting` is true while a transfer depends on the peer. `progress` rises with each chunk that
  // the device completes.
  bool waiting() const { return under_way_ > 0 || !moves_.empty(); }
  uint64_t progress() const { return progress_; }

  // Every later transfer on the offer ends by `deadline`.
  void SetDeadline(OfferId id, TimePoint deadline) { remotes_.at(id).deadline = deadline; }

  void Start(const std::shared_ptr<Transfer>& transfer);

  // Ends the offer's transfers, and tells the peer once the device is done with the offer.
  void Release(OfferId id);

  // The application has dropped its Region. An offer with a term is released after its transfers.
  void OnRegionDropped(OfferId id);

  // A Transfer calls this when it finishes, with the bytes that it has moved.
  void Remove(const std::shared_ptr<Transfer>& transfer, size_t moved);

  // Invalidates the keys that the peer has for the buffer of a transfer that has ended.
  void RevokePushes(const Transfer& transfer);

  // An error means that the peer broke the protocol.
  absl::Status OnOffer(const Frame& frame);
  absl::Status OnKey(const Frame& frame);
  absl::Status OnContent(const Frame& frame);
  absl::Status OnData(const Frame& frame);
  absl::Status OnDone(const Frame& frame);

  // Fails every transfer, after the Link has closed.
  void End(const absl::Status& why);

 private:
  struct Remote {
    Offer offer;
    TimePoint deadline = kNever;
    bool key_awaited = false;
    std::optional<RemoteKey> key;
    bool may_push = false;  // The owner could get no key, but its device may be able to write.
    std::vector<std::byte> content;  // It is kept if the server has room for it.
    MemoryCharge charge;             // It covers this record and the content.
    size_t content_received = 0;
    bool released = false;
    bool has_term = false;
    bool dropped = false;
    uint64_t bytes_read = 0;
    uint64_t bytes_written = 0;
    int moves = 0;  // The device is working on this many chunks of the offer.
    absl::flat_hash_set<std::shared_ptr<Transfer>> transfers;
    List<Transfer> awaiting_key;
  };

  // A part of a transfer.
  struct Chunk {
    std::shared_ptr<Transfer> transfer;
    // It is an offset in the local buffer. Each frame advances it and lowers `size`.
    size_t offset;
    size_t size;
  };

  using Move = std::list<Chunk>::iterator;

  struct FramedChunk : Chunk {
    // A pushed chunk is also in `moves_`, and has a key that the peer writes to.
    struct Push {
      std::optional<Move> move;  // It is empty once the key is being revoked.
      RemoteKey key;
    };
    std::optional<Push> push = {};
  };

  bool Emit() override;

  void Queue(Transfer& transfer, Transfer::Path path);
  void Issue();
  static Chunk NextChunk(List<Transfer>& queue);
  static void CopyToLocal(const Chunk& chunk, Bytes bytes);
  bool DeviceHasRoom() const;
  Move AddMove(Chunk chunk);
  void StartMove(Chunk chunk);
  void StartPush(Chunk chunk);
  void RevokePush(FramedChunk::Push& push, OneSided::Released released);
  void EndMove(Move move, const Buffer& staging, bool moved);
  void OnMoved(const Chunk& chunk, const Buffer& staging, bool moved);
  void OnChunkDone(Transfer& transfer);
  void ForgetIfIdle(OfferId id);
  void ReleaseDropped();

  Endpoint& endpoint_;
  const absl::Status gone_;
  absl::node_hash_map<OfferId, Remote> remotes_;
  size_t under_way_ = 0;
  size_t offers_with_term_ = 0;
  uint64_t progress_ = 0;
  size_t unsent_releases_ = 0;
  std::vector<OfferId> to_release_;
  Timer release_timer_{[this] { ReleaseDropped(); }};

  List<Transfer> for_device_;
  std::list<Chunk> moves_;  // The device is working on these chunks.
  size_t moving_bytes_ = 0;

  List<Transfer> for_frames_;
  size_t opening_pushes_ = 0;       // These chunks will join `framed_`.
  std::deque<FramedChunk> framed_;  // The peer answers these chunks in order.
  size_t framed_sent_ = 0;
};

}  // namespace darpc::internal
