#include "tests/support/simnic/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <thread>

#include "tests/support/simnic/device.h"
#include "tests/support/simnic/nic.h"
#include "tests/support/simnic/window.h"

// The header's macro wraps the function that is defined here.
#undef ibv_reg_mr

namespace darpc::simnic {
namespace {

// An MR's rkey is its lkey with this bit set, so that one does not pass for the other.
constexpr uint32_t kRemoteKeyBit = 1U << 31;

constexpr char kPoison = '\xdb';
constexpr size_t kPoisonedBytes = 256;  // Covers any header, yet keeps large receives cheap.

char* Pointer(uint64_t address) {
  return reinterpret_cast<char*>(address);  // NOLINT(performance-no-int-to-ptr): as verbs has it.
}

// The whole pages that a range touches.
std::span<char> Pages(const void* start, size_t length) {
  static const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  const auto address = reinterpret_cast<uintptr_t>(start);
  const uintptr_t first = address / page * page;
  return {Pointer(first), (address + length - first + page - 1) / page * page};
}

bool IsMapped(std::span<char> pages) { return msync(pages.data(), pages.size(), MS_ASYNC) == 0; }

// Like the kernel, this faults a page in for writing, and changes no byte.
bool IsWritable(std::span<char> pages) {
  return madvise(pages.data(), 1, MADV_POPULATE_WRITE) == 0;
}

// Returns an errno value, or 0.
int Pin(size_t bytes) {
  const size_t limit = nic().script.locked_memory_limit;
  if (limit == 0) return EPERM;
  if (nic().pinned_bytes + bytes > limit) return ENOMEM;
  nic().pinned_bytes += bytes;
  return 0;
}

char* Translate(const Mr& mr, uint64_t address) {
  return static_cast<char*>(mr.addr) + (address - mr.iova);
}

std::span<char> Bytes(const ibv_sge& sge) {
  return {Translate(*FindMr(sge.lkey), sge.addr), sge.length};
}

std::span<char> PoisonedPart(const Request& receive) {
  if (receive.buffers().empty()) return {};
  const std::span<char> first = Bytes(receive.buffers().front());
  return first.first(std::min(first.size(), kPoisonedBytes));
}

unsigned LocalAccessFor(Request::Kind kind) {
  if (kind == Request::Kind::kRead && traits().iwarp) {
    return IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
  }
  const bool written = kind == Request::Kind::kRead || kind == Request::Kind::kReceive;
  return written ? IBV_ACCESS_LOCAL_WRITE : 0;
}

std::string Describe(const Qp& qp, const Request& request) {
  return absl::StrCat(request.kind == Request::Kind::kReceive ? "receive" : "request", " 0x",
                      absl::Hex(request.wr_id), " of QP ", qp.qp_num);
}

bool IsUnchanged(const Request& request) {
  if (request.kind == Request::Kind::kReceive) {
    static const std::string& poison = *new std::string(kPoisonedBytes, kPoison);
    const std::span<char> part = PoisonedPart(request);
    return poison.starts_with(std::string_view(part.data(), part.size()));
  }
  std::string_view expected = request.payload;
  for (const ibv_sge& sge : request.buffers()) {
    if (!expected.starts_with(std::string_view(Bytes(sge).data(), sge.length))) return false;
    expected.remove_prefix(sge.length);
  }
  return true;
}

char* ThroughWindow(const Qp& responder, const Request& request, unsigned right) {
  const Mw* window = FindWindow(request.rkey);
  if (window == nullptr) return nullptr;  // Invalidating is how an owner takes its memory back.
  const uint64_t offset = request.remote_address - window->address;
  if (window->qp == &responder && (window->access & right) != 0 &&
      request.length <= window->length && offset <= window->length - request.length) {
    return Translate(*window->mr, request.remote_address);
  }
  Report(Rule::kRemoteAccess, "a transfer at QP ", responder.qp_num,
         " uses a window of another QP, out of its bounds, or without the right");
  return nullptr;
}

}  // namespace

Mr* FindMr(uint32_t lkey) {
  const auto found = nic().mrs_by_lkey.find(lkey);
  return found == nic().mrs_by_lkey.end() ? nullptr : found->second;
}

bool Covers(const Mr& mr, uint64_t address, uint64_t length) {
  return address >= mr.iova && length <= mr.length && address - mr.iova <= mr.length - length;
}

std::optional<size_t> PinQueue(size_t size) {
  if (traits().send_entry_size == 0) return 0;
  const size_t bytes = Pages(nullptr, size).size();
  if (const int error = Pin(bytes)) {
    errno = error;
    return std::nullopt;
  }
  return bytes;
}

void Unpin(size_t bytes) { nic().pinned_bytes -= bytes; }

bool CheckBuffers(const Qp& qp, const Request& request) {
  const unsigned needed = LocalAccessFor(request.kind);
  return std::ranges::all_of(request.buffers(), [&](const ibv_sge& sge) {
    const Mr* mr = FindMr(sge.lkey);
    if (mr == nullptr) {
      Report(Rule::kLocalKey, Describe(qp, request), " has lkey ", sge.lkey,
             ", which is not, or is no longer, that of an MR");
    } else if (mr->pd != qp.pd) {
      Report(Rule::kLocalKey, Describe(qp, request), " uses an MR of another PD");
    } else if (!Covers(*mr, sge.addr, sge.length)) {
      Report(Rule::kLocalKey, Describe(qp, request), " reaches outside its MR");
    } else if ((mr->access & needed) != needed) {
      Report(Rule::kLocalAccess, Describe(qp, request), " needs an MR with LOCAL_WRITE",
             (needed & IBV_ACCESS_REMOTE_WRITE) != 0 ? " and, on iWARP, REMOTE_WRITE" : "");
    } else {
      return true;
    }
    return false;
  });
}

void Gather(Request& request) {
  for (const ibv_sge& sge : request.buffers()) {
    request.payload.append(Bytes(sge).data(), sge.length);
  }
}

void Scatter(const Request& request, std::string_view bytes) {
  for (const ibv_sge& sge : request.buffers()) {
    if (bytes.empty()) return;
    const size_t length = std::min<size_t>(bytes.size(), sge.length);
    // Both ends are in one process, so a READ's source may be its own target.
    std::memmove(Bytes(sge).data(), bytes.data(), length);
    bytes.remove_prefix(length);
  }
}

void Poison(const Request& receive) { std::ranges::fill(PoisonedPart(receive), kPoison); }

void CheckUnchanged(const Qp& qp, const Request& request) {
  if (IsUnchanged(request)) return;
  Report(Rule::kBufferChanged, "the buffer of ", Describe(qp, request),
         " was written to before its completion was polled");
}

char* RemoteMemory(const Qp& responder, const Request& request) {
  const bool read = request.kind == Request::Kind::kRead;
  const unsigned right = read ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
  if (IsWindowKey(request.rkey)) return ThroughWindow(responder, request, right);
  const char* operation = read ? "a READ from QP " : "a WRITE to QP ";
  const uint32_t lkey = request.rkey ^ kRemoteKeyBit;
  const Mr* mr = FindMr(lkey);
  if (lkey == 0 || lkey > nic().keys_issued) {
    Report(Rule::kRemoteAccess, operation, responder.qp_num, " has an rkey that no MR ever had");
  } else if (mr == nullptr) {
    // Deregistering is how an owner takes its memory back, so this is nobody's mistake.
  } else if (mr->pd != responder.pd) {
    Report(Rule::kRemoteAccess, operation, responder.qp_num, " uses an MR of another PD");
  } else if (!Covers(*mr, request.remote_address, request.length)) {
    Report(Rule::kRemoteAccess, operation, responder.qp_num, " reaches outside its MR");
  } else if ((mr->access & right) == 0) {
    Report(Rule::kRemoteAccess, operation, responder.qp_num, " uses an MR that does not allow it");
  } else {
    return Translate(*mr, request.remote_address);
  }
  return nullptr;
}

extern "C" {

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  const auto lock = Lock();
  if (const int error = DeviceError(context, Call::kAllocPd)) return FailWithNull(error);
  Pd& pd = nic().pds.Create();
  pd.context = context;
  return &pd;
}

int ibv_dealloc_pd(ibv_pd* pd) {
  const auto lock = Lock();
  Pd* domain = Live<Pd>(pd, __func__);
  if (domain == nullptr) return EINVAL;
  if (domain->users > 0) {
    Report(Rule::kDestroyOrder, "ibv_dealloc_pd while ", domain->users,
           " MRs, windows or QPs use the PD");
    return EBUSY;
  }
  nic().pds.Destroy(*domain);
  return DestroyResult(pd->context);
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, size_t length, uint64_t iova, unsigned access) {
  auto lock = Lock();
  while (length >= nic().script.registrations_held_from) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    lock.lock();
  }
  Pd* domain = Live<Pd>(pd, "ibv_reg_mr");
  if (domain == nullptr) return FailWithNull(EINVAL);
  if ((access & IBV_ACCESS_REMOTE_WRITE) != 0 && (access & IBV_ACCESS_LOCAL_WRITE) == 0) {
    Report(Rule::kLocalAccess, "ibv_reg_mr asked for REMOTE_WRITE without LOCAL_WRITE");
    return FailWithNull(EINVAL);
  }
  if (length == 0) {
    Report(Rule::kBadArgument, "ibv_reg_mr was given no bytes");
    return FailWithNull(EINVAL);
  }
  const std::span<char> pages = Pages(addr, length);
  const bool writes = (access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)) != 0;
  if (!IsMapped(pages) || (writes && !IsWritable(pages))) return FailWithNull(EFAULT);
  if (const int error = DeviceError(pd->context, Call::kRegMr)) return FailWithNull(error);
  if (const int error = Pin(pages.size())) return FailWithNull(error);

  ++nic().counters.registrations;
  if ((access & IBV_ACCESS_RELAXED_ORDERING) != 0) ++nic().counters.relaxed_registrations;
  Mr& mr = nic().mrs.Create();
  mr.context = pd->context;
  mr.pd = pd;
  mr.addr = addr;
  mr.length = length;
  mr.lkey = ++nic().keys_issued;
  mr.rkey = mr.lkey | kRemoteKeyBit;
  mr.iova = iova;
  mr.access = access;
  mr.pinned_bytes = pages.size();
  nic().mrs_by_lkey.emplace(mr.lkey, &mr);
  ++domain->users;
  return &mr;
}

ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, size_t length, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, reinterpret_cast<uintptr_t>(addr), access);
}

int ibv_dereg_mr(ibv_mr* mr) {
  const auto lock = Lock();
  Mr* region = Live<Mr>(mr, __func__);
  if (region == nullptr) return EINVAL;
  if (region->windows > 0) {
    Report(Rule::kDestroyOrder, "ibv_dereg_mr while ", region->windows, " windows are bound to it");
    return EBUSY;
  }
  if (!IsMapped(Pages(mr->addr, mr->length))) {
    Report(Rule::kUnmappedWhileRegistered, "an MR of ", mr->length,
           " bytes was unmapped before ibv_dereg_mr");
  }
  Unpin(region->pinned_bytes);
  --static_cast<Pd*>(mr->pd)->users;
  nic().mrs_by_lkey.erase(mr->lkey);
  nic().mrs.Destroy(*region);
  return DestroyResult(mr->context);
}

ibv_fork_status ibv_is_fork_initialized() {
  const auto lock = Lock();
  if (!traits().needs_fork_init) return IBV_FORK_UNNEEDED;
  return nic().fork_initialized ? IBV_FORK_ENABLED : IBV_FORK_DISABLED;
}

int ibv_fork_init() {
  const auto lock = Lock();
  if (const int error = InjectedError(Call::kForkInit)) return error;
  if (!traits().needs_fork_init || nic().fork_initialized) return 0;
  if (nic().keys_issued > 0) return EINVAL;
  nic().fork_initialized = true;
  return 0;
}

}  // extern "C"

}  // namespace darpc::simnic
