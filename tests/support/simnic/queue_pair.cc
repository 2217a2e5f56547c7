#include "tests/support/simnic/queue_pair.h"

#include <algorithm>
#include <bit>

#include "tests/support/simnic/completion_queue.h"
#include "tests/support/simnic/device.h"
#include "tests/support/simnic/memory.h"
#include "tests/support/simnic/nic.h"
#include "tests/support/simnic/wire.h"

namespace darpc::simnic {
namespace {

Request* OldestUnfinished(WorkQueue& queue) {
  for (uint64_t position = queue.reported; position < queue.posted; ++position) {
    if (queue.at(position).stage != Request::Stage::kDone) return &queue.at(position);
  }
  return nullptr;
}

// No success follows a failure, so a request that overtook a failed one is flushed as well.
void Flush(WorkQueue& queue) {
  bool failed = false;
  for (uint64_t position = queue.reported; position < queue.posted; ++position) {
    Request& request = queue.at(position);
    const bool done = request.stage == Request::Stage::kDone;
    if (!done || (failed && request.status == IBV_WC_SUCCESS)) {
      request.stage = Request::Stage::kDone;
      request.status = IBV_WC_WR_FLUSH_ERR;
    }
    failed = request.status != IBV_WC_SUCCESS;
  }
  queue.started = queue.posted;
}

uint32_t TakeQpNumber() {
  std::vector<uint32_t>& free = nic().free_qp_numbers;
  if (free.empty()) return ++nic().last_qp_number;
  const uint32_t number = free.back();
  free.pop_back();
  return number;
}

// Reports the violation if the arguments of rdma_create_qp hold one.
bool CheckCreation(const Id& id, ibv_pd* pd, const ibv_qp_init_attr& attributes) {
  constexpr char kFunction[] = "rdma_create_qp";
  if (Live<Pd>(pd, kFunction) == nullptr || Live<Cq>(attributes.send_cq, kFunction) == nullptr ||
      Live<Cq>(attributes.recv_cq, kFunction) == nullptr) {
    return false;
  }
  const ibv_qp_cap& cap = attributes.cap;
  if (id.verbs == nullptr || id.qp != nullptr) {
    Report(Rule::kCallOrder, "rdma_create_qp on an id that has no device, or has a QP already");
  } else if (attributes.qp_type != IBV_QPT_RC || attributes.srq != nullptr) {
    Report(Rule::kBadArgument, "only RC queue pairs without an SRQ are modelled");
  } else if (pd->context != id.verbs || attributes.send_cq->context != id.verbs ||
             attributes.recv_cq->context != id.verbs) {
    Report(Rule::kWrongDevice, "rdma_create_qp on ", id.verbs->device->name,
           " was given another device's PD or CQ");
  } else if (std::max(cap.max_send_wr, cap.max_recv_wr) > traits().max_qp_wr ||
             std::max(cap.max_send_sge, cap.max_recv_sge) > traits().max_sge) {
    Report(Rule::kDeviceLimit, "rdma_create_qp asked for ", cap.max_send_wr, " sends of ",
           cap.max_send_sge, " SGEs and ", cap.max_recv_wr, " receives of ", cap.max_recv_sge,
           "; max_qp_wr is ", traits().max_qp_wr, " and max_sge ", traits().max_sge);
  } else {
    return true;
  }
  return false;
}

void Attach(Qp& qp, WorkQueue& queue, ibv_cq* cq, uint32_t slots) {
  queue.qp = &qp;
  queue.cq = static_cast<Cq*>(cq);
  queue.ring.resize(slots);
}

// Visits the queue pair's one or two CQs.
template <typename Visit>
void ForEachCq(const Qp& qp, Visit visit) {
  visit(*qp.sends.cq);
  if (qp.receives.cq != qp.sends.cq) visit(*qp.receives.cq);
}

}  // namespace

void MakeReady(Qp& qp) {
  qp.phase = Qp::Phase::kReady;
  if (Qp* peer = PeerOf(qp)) Transmit(*peer);
}

void Stop(Qp& qp) {
  if (!traits().iwarp) {
    Break(qp);
  } else if (qp.phase == Qp::Phase::kReady) {
    qp.phase = Qp::Phase::kDrained;
  }
}

void Break(Qp& qp) {
  if (qp.phase == Qp::Phase::kGone) return;
  qp.phase = Qp::Phase::kError;
  qp.in_flight = 0;
  Flush(qp.sends);
  Flush(qp.receives);
  // Nothing orders the two queues. Receives go first on one kind of device and last on the others.
  ReportCompletions(traits().iwarp ? qp.receives : qp.sends);
  ReportCompletions(traits().iwarp ? qp.sends : qp.receives);
}

void BreakWithStatus(Qp& qp, ibv_wc_status status) {
  Request* culprit = OldestUnfinished(qp.sends);
  if (culprit == nullptr) culprit = OldestUnfinished(qp.receives);
  if (culprit != nullptr) {
    culprit->stage = Request::Stage::kDone;
    culprit->status = status;
  }
  Break(qp);
}

void BreakWithEvent(Qp& qp, ibv_event_type event) {
  RaiseEvent(qp, event);
  Break(qp);
}

void MarkGone(Qp& qp) { qp.phase = Qp::Phase::kGone; }

extern "C" {

int rdma_create_qp(rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  const auto lock = Lock();
  Id* owner = Live<Id>(id, __func__);
  if (owner == nullptr || !CheckCreation(*owner, pd, *qp_init_attr)) return FailWithErrno(EINVAL);
  const ibv_qp_cap& cap = qp_init_attr->cap;
  // Neither is a violation: probing is the only way to learn the inline limit, and the CQ_ERR may
  // not have been fetched yet.
  if (cap.max_inline_data > traits().max_inline ||
      static_cast<Cq*>(qp_init_attr->send_cq)->failed ||
      static_cast<Cq*>(qp_init_attr->recv_cq)->failed) {
    return FailWithErrno(EINVAL);
  }
  if (const int error = DeviceError(id->verbs, Call::kCreateQp)) return FailWithErrno(error);
  const std::optional<size_t> pinned =
      PinQueue(std::bit_ceil(cap.max_send_wr * traits().send_entry_size) +
               std::bit_ceil(cap.max_recv_wr * sizeof(ibv_sge)));
  if (!pinned) return -1;

  Qp& qp = nic().qps.Create();
  qp.context = id->verbs;
  qp.qp_context = qp_init_attr->qp_context;
  qp.pd = pd;
  qp.send_cq = qp_init_attr->send_cq;
  qp.recv_cq = qp_init_attr->recv_cq;
  qp.qp_num = TakeQpNumber();
  qp.qp_type = IBV_QPT_RC;
  qp.id = owner;
  qp.limits = cap;
  nic().settings.inline_size = cap.max_inline_data;
  qp.signals_all = qp_init_attr->sq_sig_all != 0;
  qp.pinned_bytes = *pinned;
  Attach(qp, qp.sends, qp.send_cq, cap.max_send_wr);
  Attach(qp, qp.receives, qp.recv_cq, cap.max_recv_wr);
  ForEachCq(qp, [](Cq& cq) {
    uint64_t& most = nic().counters.most_qps_on_one_cq;
    most = std::max<uint64_t>(most, ++cq.qps);
  });
  ++static_cast<Pd*>(pd)->users;
  id->qp = &qp;
  id->pd = pd;
  return 0;
}

void rdma_destroy_qp(rdma_cm_id* id) {
  const auto lock = Lock();
  Id* owner = Live<Id>(id, __func__);
  if (owner == nullptr) return;
  Qp* qp = QpOf(*owner);
  if (qp == nullptr) {
    Report(Rule::kCallOrder, "rdma_destroy_qp on an id that has no QP");
    return;
  }
  if (qp->unacked_events > 0) {
    Report(Rule::kUnackedEvent, "rdma_destroy_qp would hang: QP ", qp->qp_num, " has ",
           qp->unacked_events, " asynchronous events without an ack");
    return;
  }
  if (qp->windows > 0) {
    Report(Rule::kDestroyOrder, "rdma_destroy_qp while ", qp->windows, " windows are tied to it");
    return;
  }
  if (qp->phase != Qp::Phase::kGone) {
    Flush(qp->sends);
    Flush(qp->receives);
  }
  MarkGone(*qp);
  ForEachCq(*qp, [](Cq& cq) { --cq.qps; });
  Detach(qp->sends);
  Detach(qp->receives);
  DropEvents(DeviceOf(qp->context), *qp);
  Unpin(qp->pinned_bytes);
  --static_cast<Pd*>(qp->pd)->users;
  if (traits().reuses_qp_numbers) nic().free_qp_numbers.push_back(qp->qp_num);
  qp->qp_context = nullptr;
  id->qp = nullptr;
  nic().qps.Destroy(*qp);
}

}  // extern "C"

}  // namespace darpc::simnic
