#include "tests/support/simnic/wire.h"

#include "tests/support/simnic/completion_queue.h"
#include "tests/support/simnic/connection.h"
#include "tests/support/simnic/device.h"
#include "tests/support/simnic/memory.h"
#include "tests/support/simnic/nic.h"
#include "tests/support/simnic/queue_pair.h"
#include "tests/support/simnic/window.h"

namespace darpc::simnic {
namespace {

bool IsReady(const Qp* qp) { return qp != nullptr && qp->phase == Qp::Phase::kReady; }

bool CanTransmit(const Qp& qp) {
  return IsReady(&qp) && !nic().script.delivery_held &&
         nic().script.delivery_held_from != qp.qp_num;
}

bool NetworkIsUp(const Qp& qp) {
  const Id* peer = qp.id->peer;
  return !qp.cut && DeviceOf(qp.context).port_up &&
         (peer == nullptr || DeviceOf(peer->verbs).port_up);
}

void Fail(Qp& qp, Request& request, ibv_wc_status status) {
  request.stage = Request::Stage::kDone;
  request.status = status;
  Break(qp);
}

// Breaks the queue pair unless its peer answers something within the retry time.
void StartRetryTimer(Qp& qp) {
  if (qp.retry_timer != 0 || qp.cut == AfterCut::kHang) return;
  qp.retry_timer = NextSerial();
  After(nic().script.retry_time, qp, [&qp, timer = qp.retry_timer] {
    if (qp.retry_timer != timer) return;
    qp.retry_timer = 0;
    if (CanTransmit(qp)) BreakWithStatus(qp, IBV_WC_RETRY_EXC_ERR);
  });
}

void Complete(WorkQueue& queue, Request& request) {
  request.stage = Request::Stage::kDone;
  if (queue.delayed || !ShouldInject(nic().script.rates.delay)) return;
  queue.delayed = true;
  After(RandomDelay(), *queue.qp, [&queue] {
    queue.delayed = false;
    ReportCompletions(queue);
  });
}

void Deliver(Qp& qp, Request& send, Qp& peer) {
  WorkQueue& receives = peer.receives;
  if (receives.started == receives.posted) {
    Report(Rule::kNoReceivePosted, "a SEND from QP ", qp.qp_num, " found no receive on QP ",
           peer.qp_num);
    if (traits().iwarp) BreakWithEvent(peer, IBV_EVENT_QP_FATAL);
    Fail(qp, send, traits().iwarp ? IBV_WC_REM_OP_ERR : IBV_WC_RNR_RETRY_EXC_ERR);
    return;
  }
  Request& receive = receives.at(receives.started++);
  if (receive.status != IBV_WC_SUCCESS || !CheckBuffers(peer, receive)) {
    Fail(peer, receive, IBV_WC_LOC_PROT_ERR);
    Fail(qp, send, IBV_WC_REM_OP_ERR);
    return;
  }
  if (send.length > receive.length) {
    Report(Rule::kReceiveTooSmall, "a SEND of ", send.length, " bytes from QP ", qp.qp_num,
           " met a receive of ", receive.length);
    Fail(peer, receive, IBV_WC_LOC_LEN_ERR);
    Fail(qp, send, IBV_WC_REM_INV_REQ_ERR);
    return;
  }
  receive.length = send.length;
  receive.copy_in_poll = send.length > 0 && send.length <= traits().copied_in_poll;
  if (receive.copy_in_poll) {
    receive.payload = send.payload;
  } else {
    CheckUnchanged(peer, receive);
    Scatter(receive, send.payload);
  }
  Complete(qp.sends, send);
  Complete(receives, receive);
  ReportCompletions(receives);
}

// The memory that a transfer names at the peer. If it is refused, both queue pairs break.
char* Access(Qp& qp, Request& transfer, Qp& peer) {
  char* memory = RemoteMemory(peer, transfer);
  if (memory == nullptr) {
    BreakWithEvent(peer, IBV_EVENT_QP_ACCESS_ERR);
    Fail(qp, transfer, IBV_WC_REM_ACCESS_ERR);
  }
  return memory;
}

// Moves the bytes of a transfer that is in flight. Returns whether it succeeded.
bool FinishTransfer(Qp& qp, Request& transfer) {
  Qp* peer = PeerOf(qp);
  if (!IsReady(peer)) {
    StartRetryTimer(qp);
    return false;
  }
  qp.retry_timer = 0;
  // A transfer of no bytes names no memory, so no key is checked.
  if (transfer.length > 0) {
    char* memory = Access(qp, transfer, *peer);
    if (memory == nullptr) return false;
    if (transfer.kind == Request::Kind::kWrite) {
      transfer.payload.copy(memory, transfer.length);
    } else if (CheckBuffers(qp, transfer)) {
      Scatter(transfer, {memory, transfer.length});
    } else {
      Fail(qp, transfer, IBV_WC_LOC_PROT_ERR);
      return false;
    }
  }
  --qp.in_flight;
  Complete(qp.sends, transfer);
  return true;
}

void StartTransfer(Qp& qp, Request& transfer, Qp& peer) {
  transfer.stage = Request::Stage::kInFlight;
  ++qp.in_flight;
  if (!traits().defers_transfers) {
    FinishTransfer(qp, transfer);
  } else if (transfer.kind == Request::Kind::kWrite && transfer.length > 0) {
    // Nothing orders the bytes of a WRITE, so the one that a user might watch comes first.
    char* memory = Access(qp, transfer, peer);
    if (memory != nullptr) memory[transfer.length - 1] = transfer.payload.back();
  }
}

// Whether the transfers in flight let `request` start. Anything unfenced may overtake a READ, and
// nothing overtakes a WRITE.
bool OrderingAllows(Qp& qp, const Request& request) {
  if (qp.in_flight == 0) return true;
  Request& previous = qp.sends.at(qp.sends.started - 1);
  if (previous.kind == Request::Kind::kWrite && previous.stage == Request::Stage::kInFlight &&
      !FinishTransfer(qp, previous)) {
    return false;
  }
  if (request.fenced) return qp.in_flight == 0;
  return request.kind != Request::Kind::kRead || qp.in_flight < qp.read_depth;
}

// Returns whether the request can still start now.
bool InjectRandomFaults(Qp& qp, Request& request) {
  if (std::exchange(request.faults_tried, true)) return true;
  const FaultRates& rates = nic().script.rates;
  if (!qp.cut && ShouldInject(rates.peer_vanishes)) Cut(qp, AfterCut::kRetryExceeded);
  if (ShouldInject(rates.qp_breaks)) {
    Qp* peer = PeerOf(qp);
    Qp& victim = IsReady(peer) && Random(2) == 0 ? *peer : qp;
    if (Random(2) == 0) {
      BreakWithEvent(victim, IBV_EVENT_QP_FATAL);
    } else {
      BreakWithStatus(victim, IBV_WC_GENERAL_ERR);
    }
  }
  if (ShouldInject(rates.delay)) {
    qp.stalled = true;
    After(RandomDelay(), qp, [&qp] {
      qp.stalled = false;
      Transmit(qp);
    });
  }
  return IsReady(&qp) && !qp.stalled;
}

void NoteArrival(Qp& qp) {
  if (!std::exchange(qp.heard_from_peer, true) && qp.id->state == Id::State::kAccepted) {
    RaiseEvent(qp, IBV_EVENT_COMM_EST);
  }
}

// Returns whether the oldest queued request has started.
bool StartNext(Qp& qp) {
  Request& request = qp.sends.at(qp.sends.started);
  if (request.status != IBV_WC_SUCCESS) {
    Fail(qp, request, request.status);
    return false;
  }
  if (!OrderingAllows(qp, request) || !InjectRandomFaults(qp, request)) return false;

  if (request.kind == Request::Kind::kBind || request.kind == Request::Kind::kInvalidate) {
    if (!ChangeWindow(qp, request)) {
      Fail(qp, request, IBV_WC_MW_BIND_ERR);
      return false;
    }
    ++qp.sends.started;
    Complete(qp.sends, request);
    return true;
  }

  const bool is_send = request.kind == Request::Kind::kSend;
  const bool dropped = is_send && request.length == 0 && nic().script.drops_empty_sends;
  Qp* peer = PeerOf(qp);
  // The peer has yet to fetch ESTABLISHED. Retries cover that, and MakeReady resumes them.
  if (peer != nullptr && peer->phase == Qp::Phase::kInit) return false;
  if (dropped || !IsReady(peer)) {
    StartRetryTimer(qp);
    // On iWARP a SEND is complete once TCP has taken it, whether or not anybody is left to read it.
    if (!traits().iwarp || !is_send || dropped || !NetworkIsUp(qp)) return false;
    ++qp.sends.started;
    Complete(qp.sends, request);
    return true;
  }

  qp.retry_timer = 0;
  ++qp.sends.started;
  NoteArrival(*peer);
  if (is_send) {
    Deliver(qp, request, *peer);
  } else {
    StartTransfer(qp, request, *peer);
  }
  return true;
}

}  // namespace

Qp* PeerOf(const Qp& qp) {
  return qp.id->peer != nullptr && NetworkIsUp(qp) ? QpOf(*qp.id->peer) : nullptr;
}

void Transmit(Qp& qp) {
  while (CanTransmit(qp) && !qp.stalled && qp.sends.started < qp.sends.posted) {
    if (!StartNext(qp)) break;
  }
  ReportCompletions(qp.sends);
  if (qp.in_flight == 0 || !CanTransmit(qp)) return;
  if (IsReady(PeerOf(qp))) {
    FinishOnNextPoll(qp);
  } else {
    StartRetryTimer(qp);
  }
}

void FinishTransfers(Qp& qp) {
  WorkQueue& sends = qp.sends;
  for (uint64_t position = sends.reported; CanTransmit(qp) && position < sends.started;
       ++position) {
    Request& request = sends.at(position);
    if (request.stage == Request::Stage::kInFlight && !FinishTransfer(qp, request)) break;
  }
  Transmit(qp);
}

void Cut(Qp& qp, AfterCut after) {
  qp.cut = after;
  if (Id* peer = Unpair(*qp.id); peer != nullptr && peer->qp != nullptr) QpOf(*peer)->cut = after;
}

}  // namespace darpc::simnic
