#include "src/transport/shm/link.h"

#include <cstring>

#include "src/base/errors.h"
#include "src/transport/shm/socket.h"

namespace darpc::internal::shm {
namespace {

// Replies are sent when a round ends. If a round lasted for as long as calls kept arriving, the two
// sides would take turns, each idle while the other works.
constexpr size_t kCallBytesPerRound = 512;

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
  resources_->hang_up.close_handle().Attach(*this);
  return absl::OkStatus();
}

// The reader spins on the slot's first cache line, and would take the line back after each of the
// many small stores of a call. So calls are written to `staging_`, and copied to the ring at once.
std::span<std::byte> ShmLink::Reserve(Contents likely) {
  if (closing()) return {};
  staged_ = likely == Contents::kCalls;
  return {staged_ ? staging_.get() : writer_.data(), info().slot_size};
}

void ShmLink::Commit(size_t bytes) {
  if (staged_) writer_.Fill({staging_.get(), bytes});
  tsan_.Sending(side_);
  writer_.Publish(bytes);
  unflushed_ = true;
}

void ShmLink::Flush() {
  if (!std::exchange(unflushed_, false) || closing()) return;
  if (writer_.TakeDoorbellRequest()) RingDoorbell(socket());
  cluster_->MarkActive(*this);  // An answer is likely.
}

int ShmLink::Deliver(int budget) {
  int delivered = 0;
  for (size_t copied = 0; delivered < budget && copied < kCallBytesPerRound; ++delivered) {
    const std::optional<size_t> length = reader_.Peek();
    if (!length.has_value()) break;
    if (*length > info().slot_size) [[unlikely]] {
      Close(ProtocolError(Cat("a slot claims ", *length, " bytes")));
      break;
    }
    tsan_.Arrived(side_);
    const Bytes slot(reader_.data(), *length);
    reader_.Advance();
    if (slot.size() == info().slot_size && observer_->TryReceiveInPlace(slot)) {
      ++unannounced_;  // Only now may the peer write there again.
      continue;
    }
    std::memcpy(cluster_->scratch(), slot.data(), slot.size());
    copied += slot.size();
    ++unannounced_;
    observer_->OnReceived({cluster_->scratch(), slot.size()});
  }
  return delivered;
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
  cluster_->MarkActive(*this);
}

void ShmLink::OnRemoved() {
  resources_->hang_up.close_handle().Detach();
  resources_.reset();  // The observer may keep this Link for long, and the peer has to be told.
  observer_->OnClosed(closing_);
}

}  // namespace darpc::internal::shm
