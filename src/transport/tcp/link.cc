#include "src/transport/tcp/link.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <algorithm>

#include "src/base/errors.h"
#include "src/base/manager_thread.h"
#include "src/transport/tcp/lingering_close.h"
#include "src/transport/tcp/socket.h"

namespace darpc::internal::tcp {
namespace {

// A byte stream has no credits. This many reads take what a socket's buffer can hold.
constexpr int kReadsAfterClose = 256;

}  // namespace

TcpLink::TcpLink(LinkInfo info, int receive_slots, StreamSocket socket,
                 std::shared_ptr<TcpCluster> cluster)
    : Link(std::move(info)),
      cluster_(std::move(cluster)),
      socket_(std::move(socket)),
      receive_slots_(receive_slots),
      unannounced_(receive_slots - kMinReceiveSlots) {}

LinkOrError TcpLink::Create(LinkInfo info, int receive_slots, StreamSocket& socket,
                            const std::shared_ptr<LoopInterface>& loop) {
  absl::StatusOr<std::shared_ptr<TcpCluster>> cluster = SocketClusterFor<TcpCluster>(loop);
  DARPC_RETURN_IF_ERROR(cluster.status());
  if (socket.tls != nullptr) {
    static_assert(TlsSession::kReadAhead <= kMaxRecordSize);
    socket.tls->ReadAhead();
    info.encrypted = true;
    info.peer.certificate = socket.tls->VerifiedCertificate();
  }
  auto link = std::make_unique<TcpLink>(std::move(info), receive_slots, std::move(socket),
                                        *std::move(cluster));
  link->hang_up_ = std::make_unique<HangUpWatch>(loop);
  DARPC_RETURN_IF_ERROR(link->hang_up_->Start(link->socket()));
  return link;
}

LinkOrError TcpLink::CreateForGrpc(Peer peer, StreamSocket& socket,
                                   const std::shared_ptr<LoopInterface>& loop) {
  LinkInfo info;
  info.transport = Transport::kTcp;
  info.peer = std::move(peer);
  info.slot_size = kMaxSlotSize;
  info.protocol = Protocol::kGrpc;
  return Create(std::move(info), kReadsAfterClose, socket, loop);
}

// A Link that never started still has its socket and its watch, and the watch must go first.
TcpLink::~TcpLink() {
  if (hang_up_ == nullptr) return;
  ManagerThread::Get().Post(
      [socket = std::move(socket_), watch = std::move(hang_up_)]() mutable { watch.reset(); });
}

absl::Status TcpLink::Start(LinkObserver& observer) {
  observer_ = &observer;
  DARPC_RETURN_IF_ERROR(cluster_->Add(*this));
  if (hang_up_ != nullptr) hang_up_->close_handle().Attach(*this);
  return absl::OkStatus();
}

// Sending.

std::span<std::byte> TcpLink::Reserve() {
  if (committed_ + header_size_ + info().slot_size > sizeof(TcpCluster::SendBuffer)) Flush();
  if (!may_send()) return {};
  if (output_ == nullptr) output_ = cluster_->TakeSendBuffer();
  return std::span(*output_).subspan(committed_ + header_size_, info().slot_size);
}

void TcpLink::Commit(size_t bytes) {
  if (has_records()) ByteWriter(output_->data() + committed_).Put(static_cast<RecordWord>(bytes));
  committed_ += header_size_ + bytes;
}

void TcpLink::Flush() {
  if (committed_ == 0 || !may_send()) return;
  Transmit();
  cluster_->NoteTraffic(*this);
}

void TcpLink::Transmit() {
  const absl::StatusOr<size_t> sent = socket_.Send(unsent());
  if (!sent.ok()) return Close(sent.status());
  sent_ += *sent;
  SetBlocked(sent_ < committed_);
  if (blocked_) return;
  sent_ = committed_ = 0;
  cluster_->ReturnSendBuffer(std::move(output_));
}

void TcpLink::SetBlocked(bool blocked) {
  if (std::exchange(blocked_, blocked) == blocked) return;
  if (absl::Status status = cluster_->WatchForOutput(*this, blocked); !status.ok()) {
    Close(std::move(status));
  }
}

void TcpLink::OnWritable() {
  if (closing()) return;
  Transmit();
  if (may_send()) observer_->OnWritable();
}

void TcpLink::Probe() {
  if (closing()) return;
  if (IsUnanswered(socket())) {
    return Close(absl::UnavailableError("a probe of the peer got no answer"));
  }
  // Pings would pile up at a gRPC client that is idle, since it need not read.
  if (!has_records()) return EnableKeepAlive(socket());
  if (output_ != nullptr) return;  // The unsent output serves as the probe.
  output_ = cluster_->TakeSendBuffer();
  ByteWriter(output_->data()).Put(kProbe);
  committed_ = sizeof kProbe;
  Transmit();
}

size_t TcpLink::undelivered() const {
  int in_kernel = 0;
  if (closing() || ioctl(socket().get(), SIOCOUTQ, &in_kernel) != 0) return 0;
  return in_kernel + (output_ != nullptr ? unsent().size() : 0);
}

// Receiving.

int TcpLink::Deliver() {
  if (!reading_) return 0;
  const std::span<std::byte> receive_buffer = cluster_->receive_buffer();
  const absl::StatusOr<size_t> size = socket_.Receive(receive_buffer.subspan(partial_.size()));
  if (!size.ok()) StopReading(size.status());
  if (size.value_or(0) == 0) return 0;
  if (!has_records()) {
    observer_->OnReceived(receive_buffer.first(*size));
    return 1;
  }
  std::ranges::copy(partial_, receive_buffer.begin());
  return Unpack(receive_buffer.first(partial_.size() + *size));
}

int TcpLink::Unpack(Bytes input) {
  int slots = 0;
  ByteReader reader(input);
  for (RecordWord word = 0; reader.Get(word); input = reader.rest()) {
    if (word == kProbe) continue;
    if (word > info().slot_size) [[unlikely]] {
      StopReading(ProtocolError(Cat("a slot claims ", word, " bytes")));
      return slots;
    }
    Bytes slot;
    if (!reader.Take(word, slot)) break;
    ++slots;
    ++unannounced_;
    observer_->OnReceived(slot);
  }
  partial_ = std::vector(input.begin(), input.end());
  return slots;
}

int TcpLink::DeliverRest() {
  int total = 0;
  // A peer that goes on sending must not keep the Loop here.
  while (total < receive_slots_) {
    const int slots = Deliver();
    if (slots == 0) break;
    total += slots;
  }
  return total;
}

// Ending.

void TcpLink::StopReading(absl::Status why) {
  reading_ = false;
  if (closing_ == PeerClosed()) closing_ = why;  // Its last bytes may be a TLS alert that says why.
  Close(std::move(why));
}

void TcpLink::Close(absl::Status why) {
  if (closing()) return;
  closing_ = std::move(why);
  cluster_->RemoveLater(*this);
}

// `output_` stays, since the observer may still have a slot reserved in it.
void TcpLink::OnRemoved() {
  const Bytes rest = output_ != nullptr ? unsent() : Bytes();
  if (hang_up_ != nullptr) hang_up_->close_handle().Detach();
  ManagerThread::Get().Post([socket = std::move(socket_), watch = std::move(hang_up_),
                             final_bytes = std::vector(rest.begin(), rest.end())]() mutable {
    watch.reset();
    HangUp(std::move(socket), std::move(final_bytes));
  });
  observer_->OnClosed(closing_);
}

}  // namespace darpc::internal::tcp
