#include "src/transport/verbs/link.h"

#include <algorithm>
#include <array>

#include "src/base/errors.h"
#include "src/base/limits.h"
#include "src/base/socket_address.h"

namespace darpc::internal::verbs {
namespace {

constexpr uint32_t kSignalInterval = 16;

// Receives are posted again in batches, after the sends. That takes more than the three slots that
// a Link starts with, so a Link grows to this many once it has had steady traffic.
constexpr int kLargestReceiveBatch = 8;
constexpr int kReceivesForBatching = 24;
constexpr uint32_t kArrivalsToGrow = 256;

// The client sets the retry count, and may have asked for retries without end. Any other count runs
// out before this: eight tries, each of up to four times a timeout that was rounded up.
constexpr int kAckTimeoutsPerProbe = 64;

LinkInfo Describe(const Connection& connection, const Preamble& theirs) {
  const SocketAddress peer(connection.id()->route.addr.dst_addr);
  LinkInfo info =
      Negotiate(Transport::kRdma, {peer.host(), peer.port()}, connection.options(), theirs);
  info.queue_pair_number = connection.qp().qp_num;
  info.traffic_class = connection.traffic_class();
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
  send_id_ = WorkId::Pack(key_, WorkId::Op::kSend, 0);
  observer_ = &observer;
  connection_->close_handle().Attach(*this);

  for (const Slot& memory : connection_->send_slots().essential()) AddSendSlot(memory);
  for (const Slot& memory : connection_->receive_slots().essential()) AddReceiveSlot(memory);
  PostReceives();
  unreported_receives_ = 0;  // The peer starts with these credits.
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
  slot.opcode = IBV_WR_SEND;
  slot.sg_list = &slot.range;
  slot.num_sge = 1;
  Free(slot);
}

[[gnu::noinline]] bool VerbsLink::GrowSendSlots() {
  const std::optional<Slot> memory = connection_->send_slots().TakeExtra();
  if (memory.has_value()) AddSendSlot(*memory);
  UpdateGrown();
  return memory.has_value();
}

// An entry of the send queue is free only once a later signalled send has been polled.
[[gnu::always_inline]] inline bool VerbsLink::HasRoomToSend() {
  return last_committed_ - last_completed_ < send_depth_ && (free_ != nullptr || GrowSendSlots());
}

std::span<std::byte> VerbsLink::Reserve() {
  blocked_ = !closing_.ok() || !HasRoomToSend();
  if (blocked_) return {};
  reserved_ = &TakeFree();
  return {reserved_->data, info().slot_size};
}

void VerbsLink::Commit(size_t bytes) {
  SendSlot& slot = *reserved_;
  slot.sequence = ++last_committed_;
  slot.range.length = bytes;
  slot.wr_id = send_id_ | (slot.sequence & WorkId::kNumberMask);
  slot.send_flags = bytes <= inline_size_ ? IBV_SEND_INLINE : 0;
  slot.next = nullptr;
  (committed_ == nullptr ? committed_ : last_in_chain_->next) = &slot;
  last_in_chain_ = &slot;
}

void VerbsLink::Flush() {
  if (committed_ == nullptr || !closing_.ok()) return;

  // Without room, only a completion can get this Link going again. An inline send frees its own
  // slot.
  SendSlot& last = *last_in_chain_;
  const bool has_room = last.send_flags == IBV_SEND_INLINE
                            ? last_committed_ - last_completed_ < send_depth_
                            : HasRoomToSend();
  if (!has_room || last_committed_ - last_signalled_ >= signal_interval_ ||
      flushes_to_signal_ > 0) {
    last.send_flags |= IBV_SEND_SIGNALED;
    last_signalled_ = last_committed_;
    if (flushes_to_signal_ > 0) --flushes_to_signal_;
  }

  // After a failure part of the chain may be live, so the connection cannot go on.
  ibv_send_wr* refused = nullptr;
  if (const int error = ibv_post_send(qp_, committed_, &refused); error != 0)
    return FailPost("ibv_post_send", error);
  do {
    auto& slot = static_cast<SendSlot&>(*std::exchange(committed_, committed_->next));
    (slot.send_flags & IBV_SEND_INLINE) != 0 ? Free(slot) : sending_.PushBack(slot);
  } while (committed_ != nullptr);
  if (unposted_count_ >= receive_batch_) PostReceives();
}

void VerbsLink::FailPost(const char* what, int error) {
  Close(SystemError(Cat(what, " failed"), error));
}

[[gnu::noinline]] void VerbsLink::OnSent(uint32_t number) {
  last_completed_ += (number - last_completed_) & WorkId::kNumberMask;
  while (!sending_.empty() &&
         static_cast<int32_t>(last_completed_ - sending_.front().sequence) >= 0) {
    Free(sending_.PopFront());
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
  ibv_send_wr request = OneSidedRequest(IBV_WR_RDMA_READ, peer_probe_source_);
  request.sg_list = &target;
  request.wr_id = WorkId::Pack(key_, WorkId::Op::kProbe, 0);
  request.send_flags = IBV_SEND_SIGNALED;
  ibv_send_wr* refused = nullptr;
  if (const int error = ibv_post_send(qp_, &request, &refused); error != 0) {
    FailPost("ibv_post_send", error);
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
    receive_slots_.push_back(std::make_unique<ReceiveSlot>());
  }
  const uint32_t number = unbacked_receives_.back();
  unbacked_receives_.pop_back();
  ReceiveSlot& slot = *receive_slots_[number];
  slot.data = memory.data;
  slot.range = {reinterpret_cast<uintptr_t>(memory.data), static_cast<uint32_t>(info().slot_size),
                memory.key};
  slot.request.wr_id = WorkId::Pack(key_, WorkId::Op::kReceive, number);
  slot.request.sg_list = &slot.range;
  slot.request.num_sge = 1;
  QueueForPosting(slot);
}

inline void VerbsLink::OnArrival(uint32_t number, size_t size) {
  ReceiveSlot& slot = *receive_slots_[number];
  observer_->OnReceived({slot.data, size});
  if (surplus_receives_ == 0 || number < kMinReceiveSlots) [[likely]] {
    QueueForPosting(slot);
  } else {
    ReturnReceiveSlot(number);
  }
  if (++arrivals_ == kArrivalsToGrow) OnSteadyTraffic();
}

[[gnu::noinline]] void VerbsLink::OnSteadyTraffic() {
  arrivals_ = 0;
  if (held_receives() < kReceivesForBatching && surplus_receives_ == 0 && closing_.ok()) Grow();
}

[[gnu::noinline]] void VerbsLink::ReturnReceiveSlot(uint32_t number) {
  --surplus_receives_;
  connection_->receive_slots().ReturnExtra(receive_slots_[number]->data);
  unbacked_receives_.push_back(number);
  UpdateGrown();
}

void VerbsLink::QueueForPosting(ReceiveSlot& slot) {
  slot.request.next = std::exchange(unposted_, &slot.request);
  ++unposted_count_;
}

// Fewer than half of the slots ever wait here, so a peer with one credit left is always owed some.
int VerbsLink::Replenish() {
  if (unposted_count_ >= 2 * receive_batch_) PostReceives();
  return std::exchange(unreported_receives_, 0);
}

[[gnu::noinline]] void VerbsLink::PostReceives() {
  if (unposted_ == nullptr || !closing_.ok()) return;
  ibv_recv_wr* refused = nullptr;
  if (const int error = ibv_post_recv(qp_, std::exchange(unposted_, nullptr), &refused); error != 0)
      [[unlikely]] {
    return FailPost("ibv_post_recv", error);
  }
  unreported_receives_ += std::exchange(unposted_count_, 0);
}

// Growing and shrinking.

void VerbsLink::Grow() {
  if (std::exchange(shrinking_, false)) surplus_receives_ = 0;
  const int held = held_receives();
  for (int more = std::min(held, connection_->options().receive_queue_depth - held); more > 0;
       --more) {
    const std::optional<Slot> memory = connection_->receive_slots().TakeExtra();
    if (!memory.has_value()) break;
    AddReceiveSlot(*memory);
  }
  PostReceives();
  UpdateGrown();
}

void VerbsLink::Rebalance() {
  if (!closing_.ok()) return;
  const ConnectionSlots& receives = connection_->receive_slots();
  if (!shrinking_)
    surplus_receives_ = receives.extra() - std::min(receives.extra(), receives.fair_share());
  ReturnSendSlotsBeyond(connection_->send_slots().fair_share());
}

void VerbsLink::ReturnSendSlotsBeyond(size_t kept) {
  ConnectionSlots& sends = connection_->send_slots();
  // While sends are unsignalled one slot stays, for the send that will get them completed.
  bool keep_one = !sending_.empty();
  for (ibv_send_wr* next = std::exchange(free_, nullptr); next != nullptr;) {
    auto& slot = static_cast<SendSlot&>(*std::exchange(next, next->next));
    if (std::exchange(keep_one, false) || &slot == &send_slots_.front() || sends.extra() <= kept) {
      Free(slot);
    } else {
      sends.ReturnExtra(slot.data);
      unbacked_sends_.PushBack(slot);
    }
  }
  UpdateGrown();
}

std::optional<int> VerbsLink::Shrink() {
  if (!closing_.ok()) return std::nullopt;
  connection_->receive_slots().set_busy(false);
  connection_->send_slots().set_busy(false);
  ReturnSendSlotsBeyond(0);
  PostReceives();
  arrivals_ = 0;

  // A trim makes both sides return credits. If those sends were unsignalled, each would keep a slot
  // and call for another trim, for ever.
  constexpr int kFlushesAroundATrim = 8;
  flushes_to_signal_ = kFlushesAroundATrim;

  // Send slots come free only with a signalled send, and receive slots only by being used.
  surplus_receives_ = connection_->receive_slots().extra();
  const bool ask_peer = surplus_receives_ > 0 && !std::exchange(shrinking_, true);
  if (!ask_peer && (sending_.empty() || connection_->send_slots().extra() == 0))
    return std::nullopt;
  return ask_peer ? held_receives() : 0;
}

void VerbsLink::UpdateGrown() {
  const auto grown = [](const ConnectionSlots& slots) { return slots.extra() > 0 || slots.busy(); };
  set_grown(grown(connection_->receive_slots()) || grown(connection_->send_slots()));
  receive_batch_ = shrinking_ ? 0 : std::min(held_receives() / 4, kLargestReceiveBatch);
}

// Completions and the end.

void VerbsLink::Complete(const ibv_wc& completion) {
  const WorkId id(completion.wr_id);
  if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
    return OnFailed(id.op, completion.status);
  }
  if (id.op == WorkId::Op::kReceive) return OnArrival(id.number, completion.byte_len);
  if (id.op == WorkId::Op::kSend) return OnSent(id.number);
  if (id.op == WorkId::Op::kOneSided) return one_sided_->OnCompletion(id.number);
  probe_due_ = kNever;
}

[[gnu::noinline]] void VerbsLink::OnFailed(WorkId::Op op, ibv_wc_status status) {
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
