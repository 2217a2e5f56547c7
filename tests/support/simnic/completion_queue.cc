#include "tests/support/simnic/completion_queue.h"

#include <algorithm>
#include <bit>

#include "tests/support/simnic/device.h"
#include "tests/support/simnic/memory.h"
#include "tests/support/simnic/nic.h"
#include "tests/support/simnic/queue_pair.h"
#include "tests/support/simnic/wire.h"

namespace darpc::simnic {
namespace {

constexpr uint32_t kGarbage = 0xdbdbdbdb;
constexpr size_t kEntrySize = 64;

CompletionChannel* ChannelOf(const Cq& cq) { return static_cast<CompletionChannel*>(cq.channel); }

void CheckForRawRead(CompletionChannel* channel) {
  if (channel == nullptr || !channel->events.RepairRawRead()) return;
  Report(Rule::kRawEventRead, "a completion channel was read without ibv_get_cq_event");
}

void NotifyIfArmed(Cq& cq) {
  if (std::exchange(cq.armed, false) && cq.channel != nullptr) ChannelOf(cq)->events.Push(&cq);
}

// Every field that verbs leaves undefined gets a value that misleads whoever reads it.
ibv_wc MakeWc(const Qp& qp, const Request& request) {
  ibv_wc wc = {};
  wc.wr_id = request.wr_id;
  wc.status = request.status;
  wc.qp_num = qp.qp_num;
  wc.byte_len = wc.imm_data = wc.src_qp = kGarbage;
  if (request.status != IBV_WC_SUCCESS) {
    wc.opcode = request.kind == Request::Kind::kReceive ? IBV_WC_SEND : IBV_WC_RECV;
    wc.wc_flags = kGarbage;
    return wc;
  }
  switch (request.kind) {
    case Request::Kind::kSend:
      wc.opcode = IBV_WC_SEND;
      break;
    case Request::Kind::kBind:
      wc.opcode = IBV_WC_BIND_MW;
      break;
    case Request::Kind::kInvalidate:
      wc.opcode = IBV_WC_LOCAL_INV;
      break;
    case Request::Kind::kWrite:
      wc.opcode = IBV_WC_RDMA_WRITE;
      break;
    case Request::Kind::kRead:
      wc.opcode = IBV_WC_RDMA_READ;
      wc.byte_len = static_cast<uint32_t>(request.length);
      break;
    case Request::Kind::kReceive:
      wc.opcode = IBV_WC_RECV;
      wc.byte_len = static_cast<uint32_t>(request.length);
      wc.wc_flags = traits().sets_grh_flag ? IBV_WC_GRH : 0;
      break;
  }
  return wc;
}

void Add(Cq& cq, const Completion& completion) {
  if (cq.failed) return;
  if (std::cmp_equal(cq.completions.size(), cq.cqe)) {
    Report(Rule::kCqOverrun, "a CQ of ", cq.cqe, " entries was full when QP ", completion.wc.qp_num,
           " had a completion for it");
    FailCq(cq);
    return;
  }
  if (!cq.visible && nic().script.arming_races > 0) {
    --nic().script.arming_races;
    cq.visible = cq.completions.size();
  }
  cq.completions.push_back(completion);
  NotifyIfArmed(cq);
}

void ReportNow(WorkQueue& queue) {
  while (queue.reported < queue.started &&
         queue.at(queue.reported).stage == Request::Stage::kDone) {
    const uint64_t position = queue.reported++;
    const Request& request = queue.at(position);
    if (request.signalled || request.status != IBV_WC_SUCCESS) {
      if (request.kind != Request::Kind::kReceive) ++nic().counters.send_completions;
      Add(*queue.cq, {MakeWc(*queue.qp, request), &queue, position});
    }
  }
}

void CopyLatePayload(const Qp& qp, const Request& receive) {
  if (!receive.copy_in_poll || !CheckBuffers(qp, receive)) return;
  CheckUnchanged(qp, receive);
  Scatter(receive, receive.payload);
}

// Gives the user back the slots and buffers of a polled request and the unsignalled ones before it.
void Retire(const Completion& completion) {
  WorkQueue& queue = *completion.queue;
  while (queue.retired <= completion.position) {
    const Request& request = queue.at(queue.retired++);
    --queue.cq->occupied_slots;
    if (completion.wc.status != IBV_WC_SUCCESS) continue;
    if (request.kind == Request::Kind::kReceive) {
      queue.qp->owes_answer = true;
      CopyLatePayload(*queue.qp, request);
    } else if (request.kind != Request::Kind::kRead && CheckBuffers(*queue.qp, request)) {
      CheckUnchanged(*queue.qp, request);
    }
  }
}

void FinishDeferredTransfers(Cq& cq) {
  for (Qp* qp : std::exchange(cq.deferred_qps, {})) FinishTransfers(*qp);
}

}  // namespace

int PollCq(ibv_cq* handle, int capacity, ibv_wc* wcs) {
  const auto lock = Lock();
  Cq* cq = Live<Cq>(handle, "ibv_poll_cq");
  if (cq == nullptr) return -EINVAL;
  FinishDeferredTransfers(*cq);
  const int count =
      std::min(capacity, static_cast<int>(cq->visible.value_or(cq->completions.size())));
  if (count <= 0) return 0;
  if (const int error = InjectedError(Call::kPollCq)) return -error;
  for (ibv_wc& wc : std::span(wcs, count)) {
    const Completion& completion = cq->completions.front();
    wc = completion.wc;
    if (completion.queue != nullptr) Retire(completion);
    cq->completions.pop_front();
  }
  if (cq->visible) *cq->visible -= count;
  return count;
}

int ArmCq(ibv_cq* handle, int solicited_only) {
  const auto lock = Lock();
  Cq* cq = Live<Cq>(handle, "ibv_req_notify_cq");
  if (cq == nullptr) return EINVAL;
  if (solicited_only != 0) {
    Report(Rule::kBadArgument, "solicited-only notification is not modelled");
    return EINVAL;
  }
  if (const int error = InjectedError(Call::kReqNotifyCq)) return error;
  CheckForRawRead(ChannelOf(*cq));
  if (std::exchange(cq->visible, std::nullopt)) ++nic().counters.arming_races;
  cq->armed = true;
  FinishDeferredTransfers(*cq);
  return 0;
}

void ReportCompletions(WorkQueue& queue) {
  const bool held = &queue == &queue.qp->sends && nic().script.send_completions_held;
  if (!held && !queue.delayed) ReportNow(queue);
}

void FinishOnNextPoll(Qp& qp) {
  Cq& cq = *qp.sends.cq;
  if (std::ranges::count(cq.deferred_qps, &qp) == 0) cq.deferred_qps.push_back(&qp);
  NotifyIfArmed(cq);
}

void Detach(WorkQueue& queue) {
  Cq& cq = *queue.cq;
  const auto is_ours = [&](const Completion& completion) { return completion.queue == &queue; };
  if (traits().destroy_purges_completions) {
    if (cq.visible) {
      const auto first = cq.completions.begin();
      *cq.visible -= std::count_if(first, first + static_cast<ptrdiff_t>(*cq.visible), is_ours);
    }
    std::erase_if(cq.completions, is_ours);
  } else {
    ReportNow(queue);
    for (Completion& completion : cq.completions) {
      if (!is_ours(completion)) continue;
      // This is the last moment at which the buffer is the device's.
      CopyLatePayload(*queue.qp, queue.at(completion.position));
      completion.queue = nullptr;
    }
  }
  std::erase(cq.deferred_qps, queue.qp);
  cq.occupied_slots -= queue.occupied();
  queue = {};
}

void FailCq(Cq& cq) {
  if (std::exchange(cq.failed, true)) return;
  cq.completions.clear();
  cq.visible.reset();
  RaiseEvent(cq, IBV_EVENT_CQ_ERR);
  for (Qp* qp : nic().qps.All()) {
    if (qp->sends.cq == &cq || qp->receives.cq == &cq) BreakWithEvent(*qp, IBV_EVENT_QP_FATAL);
  }
}

extern "C" {

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  const auto lock = Lock();
  if (const int error = DeviceError(context, Call::kCreateCompChannel)) return FailWithNull(error);
  CompletionChannel& channel = nic().completion_channels.Create();
  channel.context = context;
  channel.fd = channel.events.Open();
  if (channel.fd >= 0) return &channel;
  const int error = errno;
  nic().completion_channels.Destroy(channel);
  return FailWithNull(error);
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  const auto lock = Lock();
  auto* live = Live<CompletionChannel>(channel, __func__);
  if (live == nullptr) return EINVAL;
  if (channel->refcnt > 0) {
    Report(Rule::kDestroyOrder, "ibv_destroy_comp_channel while ", channel->refcnt, " CQs use it");
    return EBUSY;
  }
  live->events.Close();
  nic().completion_channels.Destroy(*live);
  return 0;
}

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context, ibv_comp_channel* channel,
                      int comp_vector) {
  const auto lock = Lock();
  if (channel != nullptr && Live<CompletionChannel>(channel, __func__) == nullptr) {
    return FailWithNull(EINVAL);
  }
  if (channel != nullptr && channel->context != context) {
    Report(Rule::kWrongDevice, "ibv_create_cq was given another device's completion channel");
    return FailWithNull(EINVAL);
  }
  if (cqe < 1 || cqe > traits().max_cqe || comp_vector < 0 ||
      comp_vector >= context->num_comp_vectors) {
    Report(Rule::kDeviceLimit, "ibv_create_cq asked for ", cqe, " entries on vector ", comp_vector,
           "; max_cqe is ", traits().max_cqe, " and num_comp_vectors ", context->num_comp_vectors);
    return FailWithNull(EINVAL);
  }
  if (const int error = DeviceError(context, Call::kCreateCq)) return FailWithNull(error);
  const size_t entries = traits().rounds_cq_size_up ? std::bit_ceil(cqe + 1U) : cqe;
  const std::optional<size_t> pinned = PinQueue(entries * kEntrySize);
  if (!pinned) return nullptr;

  Cq& cq = nic().cqs.Create();
  cq.context = context;
  cq.channel = channel;
  cq.cq_context = cq_context;
  cq.cqe = traits().rounds_cq_size_up ? static_cast<int>(std::bit_ceil(cqe + 1U)) - 1 : cqe;
  cq.pinned_bytes = *pinned;
  if (channel != nullptr) ++channel->refcnt;
  ++nic().counters.cqs_created;
  return &cq;
}

int ibv_destroy_cq(ibv_cq* cq) {
  const auto lock = Lock();
  Cq* live = Live<Cq>(cq, __func__);
  if (live == nullptr) return EINVAL;
  if (live->qps > 0) {
    Report(Rule::kDestroyOrder, "ibv_destroy_cq while ", live->qps, " QPs use the CQ");
    return EBUSY;
  }
  if (live->unacked_notifications > 0 || live->unacked_events > 0) {
    Report(Rule::kUnackedEvent, "ibv_destroy_cq would hang: ", live->unacked_notifications,
           " completion events and ", live->unacked_events, " asynchronous ones have no ack");
    return EBUSY;
  }
  if (CompletionChannel* channel = ChannelOf(*live)) {
    CheckForRawRead(channel);
    channel->events.EraseIf([&](const Cq* notified) { return notified == live; });
    --channel->refcnt;
  }
  DropEvents(DeviceOf(cq->context), *live);
  Unpin(live->pinned_bytes);
  live->completions = {};
  cq->cq_context = nullptr;
  nic().cqs.Destroy(*live);
  return DestroyResult(cq->context);
}

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** cq_context) {
  auto lock = Lock();
  auto* live = Live<CompletionChannel>(channel, __func__);
  if (live == nullptr) return FailWithErrno(EBADF);
  if (!live->events.Wait(lock)) return -1;
  CheckForRawRead(live);
  if (const int error = InjectedError(Call::kGetCqEvent)) return FailWithErrno(error);
  Cq* notified = live->events.Pop();
  ++notified->unacked_notifications;
  *cq = notified;
  *cq_context = notified->cq_context;
  return 0;
}

void ibv_ack_cq_events(ibv_cq* cq, unsigned nevents) {
  const auto lock = Lock();
  Cq* live = Live<Cq>(cq, __func__);
  if (live == nullptr) return;
  if (nevents > live->unacked_notifications) {
    Report(Rule::kExcessAck, "ibv_ack_cq_events acknowledged ", nevents, " events of ",
           live->unacked_notifications, ", so ibv_destroy_cq would hang");
  }
  live->unacked_notifications -= std::min<uint64_t>(nevents, live->unacked_notifications);
}

}  // extern "C"

}  // namespace darpc::simnic
