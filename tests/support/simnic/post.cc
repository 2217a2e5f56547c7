#include "tests/support/simnic/post.h"

#include <algorithm>

#include "tests/support/simnic/memory.h"
#include "tests/support/simnic/nic.h"
#include "tests/support/simnic/queue_pair.h"
#include "tests/support/simnic/wire.h"

namespace darpc::simnic {
namespace {

// Where in its chain a post is made to fail, and how.
struct PostFault {
  size_t index = SIZE_MAX;
  int error = ENOMEM;
};

template <typename Wr>
size_t ChainLength(const Wr* chain) {
  size_t length = 0;
  for (; chain != nullptr; chain = chain->next) ++length;
  return length;
}

PostFault ChooseFault(Call call, size_t chain_length) {
  if (const int error = InjectedError(call)) return {.index = 0, .error = error};
  Script& script = nic().script;
  if (call == Call::kPostSend && script.post_send_fails_at.value_or(SIZE_MAX) < chain_length) {
    ++nic().counters.faults_injected;
    return {.index = *std::exchange(script.post_send_fails_at, std::nullopt)};
  }
  if (chain_length > 0 && ShouldInject(script.rates.post_fails))
    return {.index = Random(chain_length)};
  return {};
}

bool DoorbellFails() {
  Script& script = nic().script;
  if (std::exchange(script.doorbell_fails, false)) {
    ++nic().counters.faults_injected;
    return true;
  }
  return traits().doorbell_can_fail && ShouldInject(script.rates.post_fails / 4);
}

// A provider returns the code and does not set errno. Clearing it exposes a caller that looks.
int PostResult(int error) {
  if (error == 0) return 0;
  errno = 0;
  return traits().negative_post_errors ? -error : error;
}

template <typename Wr>
std::span<const ibv_sge> SgesOf(const Wr& wr) {
  return {wr.sg_list, static_cast<size_t>(wr.num_sge)};
}

uint64_t TotalLength(std::span<const ibv_sge> sges) {
  uint64_t length = 0;
  for (const ibv_sge& sge : sges) length += sge.length;
  return length;
}

// This and the other checks return the errno value with which the request is refused, or 0.
template <typename Wr>
int CheckSges(const Qp& qp, const Wr& wr, uint32_t most) {
  if (wr.num_sge < 0 || std::cmp_greater(wr.num_sge, most)) {
    Report(Rule::kTooManySges, "QP ", qp.qp_num, " was given ", wr.num_sge,
           " SGEs in a request that takes ", most);
    return traits().oversized_post_error;
  }
  if (std::ranges::any_of(SgesOf(wr), [](const ibv_sge& sge) { return sge.length == 0; })) {
    Report(Rule::kEmptySge, "QP ", qp.qp_num,
           " was given an SGE of length 0, which some devices take as 2 GiB; leave it out");
    return EINVAL;
  }
  return 0;
}

std::optional<Request::Kind> KindOf(ibv_wr_opcode opcode) {
  if (opcode == IBV_WR_SEND) return Request::Kind::kSend;
  if (opcode == IBV_WR_RDMA_READ) return Request::Kind::kRead;
  if (opcode == IBV_WR_RDMA_WRITE) return Request::Kind::kWrite;
  if (opcode == IBV_WR_BIND_MW && traits().has_windows) return Request::Kind::kBind;
  if (opcode == IBV_WR_LOCAL_INV && traits().has_windows) return Request::Kind::kInvalidate;
  return std::nullopt;
}

int CheckSendPhase(const Qp& qp) {
  switch (qp.phase) {
    case Qp::Phase::kInit:
      Report(Rule::kSendBeforeConnected, "ibv_post_send on QP ", qp.qp_num,
             " before rdma_accept, or before ESTABLISHED was fetched");
      return EINVAL;
    case Qp::Phase::kReady:
      if (!traits().iwarp || !qp.id->passive || qp.heard_from_peer) return 0;
      Report(Rule::kPassiveSideSendsFirst, "QP ", qp.qp_num,
             " accepted its connection, so on iWARP it must wait for the first message");
      return EINVAL;
    case Qp::Phase::kDrained:
      return 0;
    case Qp::Phase::kError:
      return traits().refuses_sends_in_error ? EINVAL : 0;
    case Qp::Phase::kGone:
      return EIO;
  }
  return 0;
}

int CheckSend(const Qp& qp, const ibv_send_wr& wr) {
  if (const int error = CheckSendPhase(qp)) return error;
  if (!KindOf(wr.opcode)) {
    Report(Rule::kUnsupportedOpcode, "opcode ", wr.opcode,
           " is not on every device; only SEND, READ and WRITE without immediate data are");
    return EINVAL;
  }
  const bool read = wr.opcode == IBV_WR_RDMA_READ;
  const uint32_t most_sges =
      std::min(qp.limits.max_send_sge, read ? traits().max_read_sge : traits().max_sge);
  if (const int error = CheckSges(qp, wr, most_sges)) return error;
  const uint64_t length = TotalLength(SgesOf(wr));
  if ((wr.send_flags & IBV_SEND_INLINE) != 0 && (read || length > qp.limits.max_inline_data)) {
    Report(Rule::kInlineMisuse, "QP ", qp.qp_num, " was given an inline ",
           read ? "READ" : "request", " of ", length, " bytes; it takes SENDs and WRITEs of ",
           qp.limits.max_inline_data);
    return traits().oversized_post_error;
  }
  if (read && qp.phase == Qp::Phase::kReady && qp.read_depth == 0) {
    Report(Rule::kReadDepth, "QP ", qp.qp_num, " was connected with a READ depth of 0");
    return EINVAL;
  }
  if (qp.sends.full()) {
    Report(Rule::kSendQueueOverrun, "all ", qp.sends.ring.size(), " send slots of QP ", qp.qp_num,
           " are taken; one is free only once its completion, or a later one, has been polled");
    return ENOMEM;
  }
  return 0;
}

int CheckReceive(const Qp& qp, const ibv_recv_wr& wr) {
  if (qp.phase == Qp::Phase::kGone) return EIO;
  if (qp.phase == Qp::Phase::kError && traits().refuses_receives_in_error) return EINVAL;
  if (const int error = CheckSges(qp, wr, qp.limits.max_recv_sge)) return error;
  if (qp.receives.full()) {
    Report(Rule::kReceiveQueueOverrun, "all ", qp.receives.ring.size(), " receive slots of QP ",
           qp.qp_num, " are taken");
    return ENOMEM;
  }
  return 0;
}

Request& Enqueue(WorkQueue& queue, uint64_t wr_id, Request::Kind kind,
                 std::span<const ibv_sge> sges) {
  Cq& cq = *queue.cq;
  if (std::cmp_equal(cq.occupied_slots++, cq.cqe)) {
    Report(Rule::kCqTooSmall, "more requests are outstanding on a CQ than its ", cq.cqe,
           " entries; a flush completes them all, signalled or not");
  }
  Request& request = queue.at(queue.posted++);
  // The slot keeps its payload's storage, so that a steady flow allocates none.
  request = {.wr_id = wr_id,
             .kind = kind,
             .sge_count = sges.size(),
             .length = TotalLength(sges),
             .payload = std::move(request.payload)};
  request.payload.clear();
  std::ranges::copy(sges, request.sges.begin());
  return request;
}

// Inline data is copied by the CPU, so it needs no MR.
void CopyInline(Request& request) {
  for (const ibv_sge& sge : request.buffers()) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): as verbs has it.
    request.payload.append(reinterpret_cast<const char*>(sge.addr), sge.length);
  }
  request.sge_count = 0;
}

void Count(const Request& request, bool is_inline) {
  Counters& counters = nic().counters;
  if (request.kind == Request::Kind::kRead) ++counters.reads;
  if (request.kind == Request::Kind::kWrite) ++counters.writes;
  if (request.kind == Request::Kind::kBind) ++counters.binds;
  if (request.kind != Request::Kind::kSend) return;
  counters.sent_bytes += request.length;
  ++counters.sends;
  if (request.signalled) ++counters.signalled_sends;
  if (is_inline) ++counters.inline_sends;
}

int Post(Qp& qp, const ibv_send_wr& wr) {
  if (const int error = CheckSend(qp, wr)) return error;
  Request& request = Enqueue(qp.sends, wr.wr_id, *KindOf(wr.opcode), SgesOf(wr));
  request.signalled = qp.signals_all || (wr.send_flags & IBV_SEND_SIGNALED) != 0;
  request.fenced = (wr.send_flags & IBV_SEND_FENCE) != 0;
  if (request.kind == Request::Kind::kBind) {
    const ibv_mw_bind_info& bind = wr.bind_mw.bind_info;
    request.rkey = wr.bind_mw.rkey;
    request.mr_lkey = bind.mr->lkey;
    request.remote_address = bind.addr;
    request.length = bind.length;
    request.access = bind.mw_access_flags;
  } else if (request.kind == Request::Kind::kInvalidate) {
    request.rkey = wr.invalidate_rkey;
  } else if (request.kind != Request::Kind::kSend) {
    request.remote_address = wr.wr.rdma.remote_addr;
    request.rkey = wr.wr.rdma.rkey;
  }
  const bool is_inline = (wr.send_flags & IBV_SEND_INLINE) != 0;
  if (is_inline) {
    CopyInline(request);
  } else if (request.length > traits().max_message && request.kind != Request::Kind::kBind) {
    Report(Rule::kMessageTooLong, "QP ", qp.qp_num, " was given a request of ", request.length,
           " bytes; max_msg_sz is ", traits().max_message);
    request.status = IBV_WC_LOC_LEN_ERR;
  } else if (!CheckBuffers(qp, request)) {
    request.status = IBV_WC_LOC_PROT_ERR;
  } else if (request.kind != Request::Kind::kRead) {
    Gather(request);
  }
  Count(request, is_inline);
  if (request.kind == Request::Kind::kSend) qp.owes_answer = false;

  if (request.signalled) qp.signalled_end = qp.sends.posted;
  if (qp.phase == Qp::Phase::kReady && qp.sends.full() && qp.signalled_end <= qp.sends.retired) {
    Report(Rule::kNoSignalledSend, "the send queue of QP ", qp.qp_num,
           " is full of unsignalled requests, so no slot will ever be free");
  }
  return 0;
}

int Post(Qp& qp, const ibv_recv_wr& wr) {
  if (const int error = CheckReceive(qp, wr)) return error;
  Request& receive = Enqueue(qp.receives, wr.wr_id, Request::Kind::kReceive, SgesOf(wr));
  receive.signalled = true;
  if (CheckBuffers(qp, receive)) {
    Poison(receive);
  } else {
    receive.status = IBV_WC_LOC_PROT_ERR;
  }
  ++nic().counters.receives;
  return 0;
}

// Posts up to the first request that is refused, and leaves `bad_wr` at that one.
template <typename Wr>
int PostChain(ibv_qp* handle, const char* function, Call call, Wr* chain, Wr** bad_wr) {
  Qp* qp = Live<Qp>(handle, function);
  if (qp == nullptr) {
    *bad_wr = chain;
    return EINVAL;
  }
  if (call == Call::kPostRecv && qp->owes_answer) ++nic().counters.reposts_before_answer;
  const PostFault fault = ChooseFault(call, ChainLength(chain));
  int error = 0;
  for (size_t index = 0; chain != nullptr && error == 0; chain = chain->next, ++index) {
    error = index == fault.index ? fault.error : Post(*qp, *chain);
    if (error != 0) *bad_wr = chain;
  }
  if (qp->phase == Qp::Phase::kError) {
    Break(*qp);
  } else if (call == Call::kPostSend) {
    Transmit(*qp);
  }
  return error;
}

}  // namespace

int PostSend(ibv_qp* handle, ibv_send_wr* chain, ibv_send_wr** bad_wr) {
  const auto lock = Lock();
  ++nic().counters.post_send_calls;
  int error = PostChain(handle, "ibv_post_send", Call::kPostSend, chain, bad_wr);
  if (error == 0 && DoorbellFails()) {
    *bad_wr = nullptr;
    error = EIO;
  }
  return PostResult(error);
}

int PostReceive(ibv_qp* handle, ibv_recv_wr* chain, ibv_recv_wr** bad_wr) {
  const auto lock = Lock();
  ++nic().counters.post_recv_calls;
  return PostResult(PostChain(handle, "ibv_post_recv", Call::kPostRecv, chain, bad_wr));
}

}  // namespace darpc::simnic
