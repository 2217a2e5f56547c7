#include "src/transport/shm/link.h"

#include <cstring>

#include "src/base/errors.h"
#include "src/transport/shm/socket.h"

namespace darpc::internal::shm {
namespace {

// Replies are sent when a round ends. If a round lasted for as long as calls kept arriving, the two
// sides would take turns, each idle while the other works.
constexpr size_t kCallBytesPerRound = 512;

// Credits too are returned when a round ends, and the writer needs them before the ring is empty.
constexpr size_t kBulkBytesPerCallByte = 128;

// A copy of this size runs at the speed of memory, and the default ring holds four.
constexpr size_t kWideSlotSize = kMaxSlotSize;

template <typename Cursor>
Cursor RingTowards(Side reader, const Mapping& memory, const Layout& layout) {
  if (reader == Side::kServer) return Cursor(memory.data(), layout.to_server);
  return Cursor(memory.data() + layout.to_server.bytes(), layout.to_client);
}

}  // namespace

absl::StatusOr<std::unique_ptr<ShmLink>> ShmLink::Create(
    LinkInfo info, Side side, Fd& socket, const Fd& memfd, const Layout& layout,
    const std::shared_ptr<LoopInterface>& loop) {
  absl::StatusOr<std::shared_ptr<ShmCluster>> cluster = SocketClusterFor<ShmCluster>(loop);
  DARPC_RETURN_IF_ERROR(cluster.status());
  absl::StatusOr<Mapping> memory = MapMemfd(memfd, layout);
  DARPC_RETURN_IF_ERROR(memory.status());
  Managed<Resources> resources(new Resources(*std::move(memory), loop));
  DARPC_RETURN_IF_ERROR(resources->hang_up.Start(socket));
  resources->socket = std::move(socket);
  return std::unique_ptr<ShmLink>(
      new ShmLink(std::move(info), side, memfd, layout, *std::move(cluster), std::move(resources)));
}

ShmLink::ShmLink(LinkInfo info, Side side, const Fd& memfd, const Layout& layout,
                 std::shared_ptr<ShmCluster> cluster, Managed<Resources> resources)
    : Link(std::move(info)),
      cluster_(std::move(cluster)),
      resources_(std::move(resources)),
      side_(side),
      tsan_(memfd),
      reader_(RingTowards<RingReader>(side, resources_->memory, layout)),
      writer_(RingTowards<RingWriter>(Opposite(side), resources_->memory, layout)),
      receive_slots_(
          static_cast<int>((side == Side::kServer ? layout.to_server : layout.to_client).slots)),
      unannounced_(receive_slots_ - kMinReceiveSlots) {}

absl::Status ShmLink::Start(LinkObserver& observer) {
  DARPC_RETURN_IF_ERROR(cluster_->Add(*this));
  observer_ = &observer;
  staging_ = std::make_unique_for_overwrite<std::byte[]>(info().slot_size);
  std::fill_n(staging_.get(), RingShape::kHeadSize, std::byte{0});  // The peer sees these bytes.
  resources_->hang_up.close_handle().Attach(*this);
  return absl::OkStatus();
}

// The reader spins on the slot's first cache line, and would take the line back after each of the
// many small stores of a call. So calls are written to `staging_`, and copied to the ring at once.
std::span<std::byte> ShmLink::Reserve() {
  if (closing()) return {};
  staged_ = true;
  return {staging_.get(), info().slot_size};
}

std::span<std::byte> ShmLink::ReserveForBulk(int credits) {
  if (closing()) return {};
  staged_ = false;
  const size_t width = std::clamp<size_t>(kWideSlotSize / info().slot_size, 1,
                                          std::min<size_t>(credits, writer_.entries_before_end()));
  return {writer_.data(), width * info().slot_size};
}

void ShmLink::Commit(size_t bytes) {
  if (!staged_ || bytes > RingShape::kHeadSize) return CommitLong(bytes);
  writer_.Fill({staging_.get(), bytes});
  tsan_.Sending(side_);
  writer_.Publish(bytes, /*entries=*/1);
}

[[gnu::noinline]] void ShmLink::CommitLong(size_t bytes) {
  if (staged_) writer_.Fill({staging_.get(), bytes});
  tsan_.Sending(side_);
  writer_.Publish(bytes, CreditsFor(bytes));
}

void ShmLink::Flush() {
  if (closing()) return;
  cluster_->MarkActive(*this);  // An answer is likely.
  if (writer_.TakeDoorbellRequest()) RingDoorbell(socket());
}

// Returns the bytes that count against the round. A faulty slot ends the round.
[[gnu::always_inline]] inline size_t ShmLink::DeliverNext(size_t length) {
  tsan_.Arrived(side_);
  if (length >= info().slot_size) [[unlikely]] {
    return DeliverInPlace(length) ? length / kBulkBytesPerCallByte : kCallBytesPerRound;
  }
  reader_.CopyTo(scratch_, length);
  reader_.Consume(1);
  ++unannounced_;
  observer_->OnReceived({scratch_, length});
  return length;
}

[[gnu::noinline]] int ShmLink::Deliver(int budget) {
  int delivered = 0;
  for (size_t copied = 0; reader_.HasSlot();) {
    copied += DeliverNext(reader_.length());
    if (++delivered >= budget || copied >= kCallBytesPerRound) break;
  }
  return delivered;
}

[[gnu::noinline]] bool ShmLink::DeliverInPlace(size_t length) {
  const int entries = CreditsFor(length);
  if (length > kMaxSlotSize || std::cmp_greater(entries, reader_.entries_before_end())) {
    Close(ProtocolError(Cat("a slot claims ", length, " bytes")));
    return false;
  }
  observer_->OnReceivedInPlace({reader_.data(), length}, scratch_);
  reader_.Consume(entries);
  unannounced_ += entries;  // Only now may the peer write there again.
  return true;
}

// A peer that goes on writing must not keep the Loop here.
int ShmLink::DeliverRest() {
  int total = 0;
  while (total < receive_slots_ && Deliver(1) > 0) ++total;
  return total;
}

void ShmLink::HandleDoorbell() {
  if (!ClearDoorbell(socket())) Close(PeerClosed());
}

void ShmLink::Close(absl::Status why) {
  if (closing()) return;
  closing_ = std::move(why);
  cluster_->RemoveLater(*this);
}

void ShmLink::OnRemoved() {
  resources_->hang_up.close_handle().Detach();
  resources_.reset();  // The observer may keep this Link for long, and the peer has to be told.
  observer_->OnClosed(closing_);
}

}  // namespace darpc::internal::shm
