#include "tests/support/simnic/window.h"

#include "tests/support/simnic/device.h"
#include "tests/support/simnic/memory.h"
#include "tests/support/simnic/nic.h"

namespace darpc::simnic {
namespace {

// A window's rkey is this bit, its index, and eight bits that each bind chooses.
constexpr uint32_t kWindowKeyBit = 1U << 30;
constexpr int kChosenBits = 8;

Mw* WindowAt(uint32_t rkey) {
  const auto found = nic().mws_by_index.find(rkey >> kChosenBits);
  return found == nic().mws_by_index.end() ? nullptr : found->second;
}

void Unbind(Mw& window) {
  if (window.qp == nullptr) return;
  --std::exchange(window.qp, nullptr)->windows;
  --std::exchange(window.mr, nullptr)->windows;
}

// Null if the bind is allowed.
const char* WhyNotBind(const Qp& qp, const Mw* window, const Mr* mr, const Request& bind) {
  if (window == nullptr || window->pd != qp.pd) return "a key that is no window's of its PD";
  if (window->qp != nullptr) return "a window that is bound already";
  if (mr == nullptr || mr->pd != qp.pd) return "to no MR of its PD";
  if ((mr->access & IBV_ACCESS_MW_BIND) == 0) return "to an MR without MW_BIND";
  if (bind.length == 0 || !Covers(*mr, bind.remote_address, bind.length)) return "outside its MR";
  if ((bind.access & IBV_ACCESS_REMOTE_WRITE) != 0 && (mr->access & IBV_ACCESS_LOCAL_WRITE) == 0) {
    return "for writing to an MR without LOCAL_WRITE";
  }
  return nullptr;
}

}  // namespace

ibv_mw* AllocWindow(ibv_pd* pd, ibv_mw_type type) {
  const auto lock = Lock();
  Pd* domain = Live<Pd>(pd, "ibv_alloc_mw");
  if (domain == nullptr) return FailWithNull(EINVAL);
  ++nic().counters.window_allocations;
  if (traits().window_flags == 0 || type != IBV_MW_TYPE_2) {
    Report(Rule::kWindowMisuse, "ibv_alloc_mw asked for a type of window that the device lacks");
    return FailWithNull(EOPNOTSUPP);
  }
  if (!traits().has_windows) return FailWithNull(EOPNOTSUPP);
  if (const int error = DeviceError(pd->context, Call::kAllocMw)) return FailWithNull(error);
  Mw& window = nic().mws.Create();
  window.context = pd->context;
  window.pd = pd;
  window.type = type;
  window.rkey = kWindowKeyBit | ++nic().windows_issued << kChosenBits;
  nic().mws_by_index.emplace(window.rkey >> kChosenBits, &window);
  ++domain->users;
  return &window;
}

int DeallocWindow(ibv_mw* handle) {
  const auto lock = Lock();
  Mw* window = Live<Mw>(handle, "ibv_dealloc_mw");
  if (window == nullptr) return EINVAL;
  Unbind(*window);
  --static_cast<Pd*>(handle->pd)->users;
  nic().mws_by_index.erase(handle->rkey >> kChosenBits);
  nic().mws.Destroy(*window);
  return DestroyResult(handle->context);
}

bool IsWindowKey(uint32_t rkey) { return rkey >> 30 == 1; }

const Mw* FindWindow(uint32_t rkey) {
  const Mw* window = WindowAt(rkey);
  return window != nullptr && window->qp != nullptr && window->bound_key == rkey ? window : nullptr;
}

bool ChangeWindow(Qp& qp, const Request& request) {
  Mw* window = WindowAt(request.rkey);
  if (request.kind == Request::Kind::kInvalidate) {
    if (FindWindow(request.rkey) == nullptr || window->qp != &qp) {
      Report(Rule::kWindowMisuse, "QP ", qp.qp_num, " invalidates a key that it has not bound");
      return false;
    }
    Unbind(*window);
    return true;
  }
  Mr* mr = FindMr(request.mr_lkey);
  if (const char* why = WhyNotBind(qp, window, mr, request)) {
    Report(Rule::kWindowMisuse, "QP ", qp.qp_num, " binds ", why);
    return false;
  }
  window->qp = &qp;
  window->mr = mr;
  window->bound_key = request.rkey;
  window->address = request.remote_address;
  window->length = request.length;
  window->access = request.access;
  ++qp.windows;
  ++mr->windows;
  return true;
}

}  // namespace darpc::simnic
