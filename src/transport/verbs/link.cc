#include "src/transport/verbs/link.h"

#include <algorithm>
#include <array>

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
  LinkInfo info =
      Negotiate(Transport::kRdma, {peer.host(), peer.port()}, connection.options(), theirs);
  info.queue_pair_number = connection.qp().qp_num;
  return info;
}

}  // namespace

VerbsLink::VerbsLink(Managed<Connection> connection, const Preamble& theirs, Side side)
    : Link(Describe(*connection, theirs)),
      connection_(std::move(connection)),
      qp_(&connection_->qp()),
      side_(side),
      peer_probe_source_(theirs.probe_source),
      send_depth_(connection_->options().send_queue_depth),
      signal_interval_(std::clamp(send_depth_ / 2, 1U, kSignalInterval)),
      inline_size_(connection_->options().inline_size) {}

absl::Status VerbsLink::Start(LinkObserver& observer) {
  absl::StatusOr<LinkKey> key = connection_->cluster().Add(*this);
  DARPC_RETURN_IF_ERROR(key.status());
  key_ = *key;
  observer_ = &observer;
  connection_->close_handle().Attach(*this);

  for (const Slot& memory : connection_->send_slots().essential()) AddSendSlot(memory);
  for (const Slot& memory : connection_->receive_slots().essential()) AddReceiveSlot(memory);
  Replenish();
  // The client sends first, and only once it is accepted. The Connection's deletion is also posted
  // to the manager thread, so it comes after this task.
  if (side_ == Side::kServer && closing_.ok()) {
    ManagerThread::Get().Post([connection = connection_.get()] { connection->Accept(); });
  }
  return absl::OkStatus();
}

// Sending.

void VerbsLink::AddSendSlot(const Slot& memory) {
  SendSlot& slot =
      unbacked_sends_.empty() ? send_slots_.emplace_back() : unbacked_sends_.PopFront();
  slot.data = memory.data;
  slot.range = {reinterpret_cast<uintptr_t>(memory.data), 0, memory.key};
  slot.request.opcode = IBV_WR_SEND;
  slot.request.sg_list = &slot.range;
  slot.request.num_sge = 1;
  free_.PushBack(slot);
}

bool VerbsLink::GrowSendSlots() {
  const std::optional<Slot> memory = connection_->send_slots().TakeExtra();
  if (memory.has_value()) AddSendSlot(*memory);
  UpdateGrown();
  return memory.has_value();
}

// An entry of the send queue is free only once a later signalled send has been polled.
bool VerbsLink::HasRoomToSend() {
  return last_committed_ - last_completed_ < send_depth_ && (!free_.empty() || GrowSendSlots());
}

std::span<std::byte> VerbsLink::Reserve(Contents /*likely*/) {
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
  if (std::exchange(signal_next_, false) || last_committed_ - last_signalled_ >= signal_interval_ ||
      !HasRoomToSend()) {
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

  ibv_sge target = connection_->domain().probe_target();
  ibv_send_wr request =
      OneSidedRequest(IBV_WR_RDMA_READ, target, peer_probe_source_.address, peer_probe_source_.key);
  request.wr_id = WorkId::Pack(key_, WorkId::Op::kProbe, 0);
  request.send_flags = IBV_SEND_SIGNALED;
  ibv_send_wr* refused = nullptr;
  if (const int error = ibv_post_send(qp_, &request, &refused); error != 0) {
    Close(SystemError("ibv_post_send failed", error));
  }
}

OneSided* VerbsLink::one_sided() {
  if (one_sided_ == nullptr && closing_.ok() && connection_->may_read() &&
      connection_->domain().allows_one_sided()) {
    one_sided_ = std::make_shared<OneSidedQueue>(*this, *connection_, key_, peer_probe_source_);
  }
  return one_sided_.get();
}

// Receiving.

void VerbsLink::AddReceiveSlot(const Slot& memory) {
  if (unbacked_receives_.empty()) {
    unbacked_receives_.push_back(receive_slots_.size());
    receive_slots_.emplace_back();
  }
  const uint32_t number = unbacked_receives_.back();
  unbacked_receives_.pop_back();
  ReceiveSlot& slot = receive_slots_[number];
  slot.data = memory.data;
  slot.range = {reinterpret_cast<uintptr_t>(memory.data), static_cast<uint32_t>(info().slot_size),
                memory.key};
  slot.request.wr_id = WorkId::Pack(key_, WorkId::Op::kReceive, number);
  slot.request.sg_list = &slot.range;
  slot.request.num_sge = 1;
  QueueForPosting(slot);
}

void VerbsLink::OnArrival(uint32_t number, size_t size) {
  ReceiveSlot& slot = receive_slots_[number];
  observer_->OnReceived({slot.data, size});
  if (!shrinking_ || number < kMinReceiveSlots) [[likely]] {
    return QueueForPosting(slot);
  }
  connection_->receive_slots().ReturnExtra(slot.data);
  unbacked_receives_.push_back(number);
  UpdateGrown();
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

// Growing and shrinking.

void VerbsLink::Grow() {
  shrinking_ = false;
  const int held = static_cast<int>(receive_slots_.size() - unbacked_receives_.size());
  for (int more = std::min(held, connection_->options().receive_queue_depth - held); more > 0;
       --more) {
    const std::optional<Slot> memory = connection_->receive_slots().TakeExtra();
    if (!memory.has_value()) break;
    AddReceiveSlot(*memory);
  }
  UpdateGrown();
}

std::optional<int> VerbsLink::Shrink() {
  if (!closing_.ok()) return std::nullopt;
  // While sends are unsignalled one slot stays, for the send that will get them completed.
  bool keep_one = !sending_.empty();
  free_.ForEach([&](SendSlot& slot) {
    if (std::exchange(keep_one, false) || &slot == &send_slots_.front()) return;
    connection_->send_slots().ReturnExtra(slot.data);
    slot.Unlink();
    unbacked_sends_.PushBack(slot);
  });
  UpdateGrown();

  // Send slots come free only with a signalled send, and receive slots only by being used.
  const bool ask_peer =
      connection_->receive_slots().has_extra() && !std::exchange(shrinking_, true);
  if (!ask_peer && (sending_.empty() || !connection_->send_slots().has_extra()))
    return std::nullopt;
  signal_next_ = true;
  return ask_peer ? static_cast<int>(receive_slots_.size() - unbacked_receives_.size()) : 0;
}

void VerbsLink::UpdateGrown() {
  set_grown(connection_->receive_slots().has_extra() || connection_->send_slots().has_extra());
}

// Completions and the end.

void VerbsLink::Complete(WorkId id, const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
    return OnFailed(id.op, completion.status);
  }
  switch (id.op) {
    case WorkId::Op::kReceive:
      return OnArrival(id.number, completion.byte_len);
    case WorkId::Op::kSend:
      return OnSent(id.number);
    case WorkId::Op::kProbe:
      probe_due_ = kNever;
      return;
    case WorkId::Op::kOneSided:
      return one_sided_->OnCompletion();
  }
}

void VerbsLink::OnFailed(WorkId::Op op, ibv_wc_status status) {
  if (status == IBV_WC_WR_FLUSH_ERR) {
    if (!closing_.ok()) return;
    Close(absl::UnavailableError("the queue pair entered the error state"));
    only_flushed_ = true;
    return;
  }
  constexpr std::array kWhat = {"a receive", "a send", "a probe of the peer",
                                "a one-sided request"};
  Close(absl::UnavailableError(
      Cat(kWhat[static_cast<size_t>(op)], " failed: ", ibv_wc_status_str(status))));
}

void VerbsLink::Close(absl::Status why) {
  if (closing_.ok()) connection_->cluster().Remove(key_);
  if (one_sided_ != nullptr) one_sided_->Stop();
  if (closing_.ok() || std::exchange(only_flushed_, false)) closing_ = std::move(why);
}

void VerbsLink::OnRemoved() {
  connection_->close_handle().Detach();
  if (one_sided_ == nullptr) return Finish();
  // The observer will release the application's memory, so the device has to be done with it.
  ManagerThread::Get().Post(
      [this, connection = connection_.get(), loop = connection_->cluster().loop()] {
        connection->DestroyQueuePair();
        loop->PostRegardless([this] { Finish(); });
      });
}

void VerbsLink::Finish() {
  one_sided_.reset();
  // The observer may keep this Link for long, while the peer and a device's removal wait for the
  // queue pair to go.
  connection_.reset();
  observer_->OnClosed(closing_);
}

}  // namespace darpc::internal::verbs
