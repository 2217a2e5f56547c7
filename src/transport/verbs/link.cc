#include "src/transport/verbs/link.h"

#include <algorithm>

#include "src/base/errors.h"
#include "src/base/limits.h"
#include "src/base/socket_address.h"

namespace darpc::internal::verbs {
namespace {

constexpr uint32_t kSignalInterval = 16;

// The client sets the retry count, and may have asked for retries without end. Any other count runs
// out before this: eight tries, each of up to four times a timeout that was rounded up.
constexpr int kAckTimeoutsPerProbe = 64;

LinkInfo Describe(const Connection& connection, const Preamble& theirs) {
  const SocketAddress peer(connection.id()->route.addr.dst_addr);
  LinkInfo info = Agree(Transport::kRdma, {peer.host(), peer.port()}, connection.options(), theirs);
  info.queue_pair_number = connection.qp().qp_num;
  return info;
}

}  // namespace

VerbsLink::VerbsLink(Managed<Connection> connection, const Preamble& theirs, Side side)
    : Link(Describe(*connection, theirs)),
      connection_(std::move(connection)),
      qp_(&connection_->qp()),
      side_(side),
      peer_beacon_(theirs.beacon),
      send_depth_(connection_->options().send_queue_depth),
      signal_interval_(std::clamp(send_depth_ / 2, 1U, kSignalInterval)),
      inline_size_(connection_->options().inline_size) {}

absl::Status VerbsLink::Start(LinkObserver& observer) {
  absl::StatusOr<LinkKey> key = connection_->cluster().Add(*this);
  DARPC_RETURN_IF_ERROR(key.status());
  key_ = *key;
  observer_ = &observer;
  connection_->tether().Tie(*this);

  AddSendSlot();
  for (int i = 0; i < kMinReceiveSlots; ++i) AddReceiveSlot();
  Replenish();
  // The client speaks first, and only once it is accepted. The Connection's deletion is posted to
  // the manager too, so it comes after this.
  if (side_ == Side::kServer && closing_.ok()) {
    Manager::Get().Post([connection = connection_.get()] { connection->Accept(); });
  }
  return absl::OkStatus();
}

// Sending.

bool VerbsLink::AddSendSlot() {
  const std::optional<Slot> memory = connection_->TakeSlot();
  if (!memory.has_value()) return false;
  SendSlot& slot = send_slots_.emplace_back();
  slot.data = memory->data;
  slot.range = {reinterpret_cast<uintptr_t>(memory->data), 0, memory->key};
  slot.request.opcode = IBV_WR_SEND;
  slot.request.sg_list = &slot.range;
  slot.request.num_sge = 1;
  free_.PushBack(slot);
  return true;
}

// An entry of the send queue is free only once a later signalled send has been polled.
bool VerbsLink::HasRoomToSend() {
  return last_committed_ - last_completed_ < send_depth_ && (!free_.empty() || AddSendSlot());
}

std::span<std::byte> VerbsLink::Reserve() {
  blocked_ = !closing_.ok() || !HasRoomToSend();
  if (blocked_) return {};
  return {free_.front().data, info().slot_size};
}

void VerbsLink::Commit(size_t bytes) {
  SendSlot& slot = free_.PopFront();
  slot.sequence = ++last_committed_;
  slot.range.length = bytes;
  slot.request.wr_id = WorkId::Pack(key_, WorkId::Op::kSend, slot.sequence);
  slot.request.send_flags = bytes <= inline_size_ ? IBV_SEND_INLINE : 0;
  committed_.PushBack(slot);
}

void VerbsLink::Flush() {
  if (committed_.empty() || !closing_.ok()) return;

  ibv_send_wr* const first = &committed_.front().request;
  ibv_send_wr* last = nullptr;
  do {
    SendSlot& slot = committed_.PopFront();
    if (last != nullptr) last->next = &slot.request;
    last = &slot.request;
    // The post copies an inline send, and nothing can take its slot before that.
    if ((slot.request.send_flags & IBV_SEND_INLINE) != 0) {
      free_.PushFront(slot);
    } else {
      sending_.PushBack(slot);
    }
  } while (!committed_.empty());
  last->next = nullptr;

  // Without room, only a completion can get this Link going again.
  if (last_committed_ - last_signalled_ >= signal_interval_ || !HasRoomToSend()) {
    last->send_flags |= IBV_SEND_SIGNALED;
    last_signalled_ = last_committed_;
  }

  // After a failure part of the chain may be live, so the connection cannot go on.
  ibv_send_wr* refused = nullptr;
  if (const int error = ibv_post_send(qp_, first, &refused); error != 0) [[unlikely]] {
    Close(SystemError("ibv_post_send failed", error));
  }
}

void VerbsLink::OnSent(uint32_t number) {
  last_completed_ += (number - last_completed_) & WorkId::kNumberMask;
  while (!sending_.empty() &&
         static_cast<int32_t>(last_completed_ - sending_.front().sequence) >= 0) {
    free_.PushBack(sending_.PopFront());
  }
  if (std::exchange(blocked_, false)) observer_->OnWritable();
}

void VerbsLink::Probe() {
  if (!closing_.ok() || !connection_->may_read()) return;
  const TimePoint now = SystemClock().Now();
  if (now >= probe_due_) return Close(absl::UnavailableError("a probe of the peer got no answer"));
  if (probe_due_ != kNever) return;
  probe_due_ = After(now, kAckTimeoutsPerProbe * connection_->options().ack_timeout);

  ibv_sge target = connection_->instance().probe_target();
  ibv_send_wr request = {};
  request.wr_id = WorkId::Pack(key_, WorkId::Op::kProbe, 0);
  request.opcode = IBV_WR_RDMA_READ;
  request.send_flags = IBV_SEND_SIGNALED;
  request.sg_list = &target;
  request.num_sge = 1;
  request.wr.rdma.remote_addr = peer_beacon_.address;
  request.wr.rdma.rkey = peer_beacon_.key;
  ibv_send_wr* refused = nullptr;
  if (const int error = ibv_post_send(qp_, &request, &refused); error != 0) {
    Close(SystemError("ibv_post_send failed", error));
  }
}

// Receiving.

bool VerbsLink::AddReceiveSlot() {
  const std::optional<Slot> memory = connection_->TakeSlot();
  if (!memory.has_value()) return false;
  const uint32_t number = receive_slots_.size();
  ReceiveSlot& slot = receive_slots_.emplace_back();
  slot.data = memory->data;
  slot.range = {reinterpret_cast<uintptr_t>(memory->data), static_cast<uint32_t>(info().slot_size),
                memory->key};
  slot.request.wr_id = WorkId::Pack(key_, WorkId::Op::kReceive, number);
  slot.request.sg_list = &slot.range;
  slot.request.num_sge = 1;
  QueueForPosting(slot);
  return true;
}

void VerbsLink::QueueForPosting(ReceiveSlot& slot) {
  slot.request.next = std::exchange(unposted_, &slot.request);
  ++unposted_count_;
}

int VerbsLink::Replenish() {
  if (unposted_ == nullptr || !closing_.ok()) return 0;
  ibv_recv_wr* refused = nullptr;
  if (const int error = ibv_post_recv(qp_, std::exchange(unposted_, nullptr), &refused); error != 0)
      [[unlikely]] {
    Close(SystemError("ibv_post_recv failed", error));
    return 0;
  }
  return std::exchange(unposted_count_, 0);
}

void VerbsLink::Grow() {
  const size_t wanted =
      std::min<size_t>(2 * receive_slots_.size(), connection_->options().receive_queue_depth);
  while (receive_slots_.size() < wanted && AddReceiveSlot()) {
  }
}

// Completions and the end.

void VerbsLink::Complete(WorkId id, const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
    return OnFailed(id.op, completion.status);
  }
  switch (id.op) {
    case WorkId::Op::kReceive: {
      ReceiveSlot& slot = receive_slots_[id.number];
      observer_->OnReceived({slot.data, completion.byte_len});
      return QueueForPosting(slot);
    }
    case WorkId::Op::kSend:
      return OnSent(id.number);
    case WorkId::Op::kProbe:
      probe_due_ = kNever;
      return;
  }
}

void VerbsLink::OnFailed(WorkId::Op op, ibv_wc_status status) {
  if (status == IBV_WC_WR_FLUSH_ERR) {
    if (!closing_.ok()) return;
    Close(absl::UnavailableError("the queue pair entered the error state"));
    only_flushed_ = true;
    return;
  }
  const char* const what = op == WorkId::Op::kReceive ? "a receive"
                           : op == WorkId::Op::kSend  ? "a send"
                                                      : "a probe of the peer";
  Close(absl::UnavailableError(Cat(what, " failed: ", ibv_wc_status_str(status))));
}

void VerbsLink::Close(absl::Status why) {
  if (closing_.ok()) connection_->cluster().Remove(key_);
  if (closing_.ok() || std::exchange(only_flushed_, false)) closing_ = std::move(why);
}

void VerbsLink::OnRemoved() {
  connection_->tether().Untie();
  // The observer may keep this Link for long, while the peer and a device's removal wait for the
  // queue pair to go.
  connection_.reset();
  observer_->OnClosed(closing_);
}

}  // namespace darpc::internal::verbs
