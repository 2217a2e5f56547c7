#include "tests/support/simnic/simnic.h"

#include <algorithm>
#include <sstream>

#include "tests/support/simnic/cm_id.h"
#include "tests/support/simnic/completion_queue.h"
#include "tests/support/simnic/connection.h"
#include "tests/support/simnic/device.h"
#include "tests/support/simnic/memory.h"
#include "tests/support/simnic/nic.h"
#include "tests/support/simnic/queue_pair.h"
#include "tests/support/simnic/wire.h"

namespace darpc::simnic {
namespace {

Resources CountResources() {
  const Nic& state = nic();
  Resources resources = {
      .event_channels = state.event_channels.size(),
      .pds = state.pds.size(),
      .mrs = state.mrs.size(),
      .cqs = state.cqs.size(),
      .completion_channels = state.completion_channels.size(),
      .qps = state.qps.size(),
  };
  resources.ids = std::ranges::count_if(state.ids.All(), &Id::known_to_user);
  for (const Mr* mr : state.mrs.All()) resources.registered_bytes += mr->length;
  return resources;
}

// Leaked objects count as destroyed from here on, so one test's leak cannot act on the next test.
void ReportAndDestroyLeaks() {
  const Resources leaked = CountResources();
  if (leaked == Resources{}) return;
  std::ostringstream message;
  message << "still alive at Reset: " << leaked;
  Nic& state = nic();
  state.violations.clear();
  state.tolerates_violations = false;
  RecordViolation(Rule::kLeak, message.str());
  state.event_channels.DestroyAll();
  state.ids.DestroyAll();
  state.cm_events.DestroyAll();
  state.pds.DestroyAll();
  state.mws.DestroyAll();
  state.mrs.DestroyAll();
  state.completion_channels.DestroyAll();
  state.cqs.DestroyAll();
  state.qps.DestroyAll();
}

void ResumeAll() {
  for (Qp* qp : nic().qps.All()) Transmit(*qp);
}

template <typename Action>
bool WithQp(uint32_t qp_num, Action action) {
  const auto lock = Lock();
  const std::vector<Qp*> qps = nic().qps.All();
  const auto found = std::ranges::find(qps, qp_num, &Qp::qp_num);
  if (found == qps.end()) return false;
  action(**found);
  return true;
}

template <typename Change>
void EditScript(Change change) {
  const auto lock = Lock();
  change(nic().script);
}

}  // namespace

void Reset(Profile profile) {
  const auto lock = Lock();
  ReportAndDestroyLeaks();
  nic() = {};
  nic().traits = TraitsOf(profile);
  for (Device& device : devices()) ResetDevice(device, traits());
}

Resources LiveResources() {
  const auto lock = Lock();
  return CountResources();
}

std::vector<uint32_t> LiveQpNumbers() {
  const auto lock = Lock();
  std::vector<uint32_t> numbers;
  for (const Qp* qp : nic().qps.All()) numbers.push_back(qp->qp_num);
  return numbers;
}

bool IsOpenToGuessing(uint32_t qp_num, const std::byte* byte) {
  const auto lock = Lock();
  for (const Qp* qp : nic().qps.All()) {
    for (const Mr* mr : nic().mrs.All()) {
      if (qp->qp_num == qp_num && mr->pd == qp->pd &&
          (mr->access & (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)) != 0 &&
          Covers(*mr, reinterpret_cast<uintptr_t>(byte), 1)) {
        return true;
      }
    }
  }
  return false;
}

bool IsInside() { return Mutex::held(); }

Counters GetCounters() {
  const auto lock = Lock();
  return nic().counters;
}

size_t PinnedBytes(int device) {
  const auto lock = Lock();
  size_t bytes = 0;
  const auto add = [&](const auto& pool) {
    for (const auto* object : pool.All()) {
      if (object->context == &devices().at(device)) bytes += object->pinned_bytes;
    }
  };
  add(nic().mrs);
  add(nic().cqs);
  add(nic().qps);
  return bytes;
}

Settings LastSettings() {
  const auto lock = Lock();
  return nic().settings;
}

void SetFaults(const Faults& faults) {
  EditScript([&](Script& script) {
    script.rates = faults.rates;
    script.random_state = faults.seed;
  });
}

void FailNext(Call call, int error, int nth) {
  EditScript([&](Script& script) { script.failures.push_back({call, error, nth}); });
}

void FailPostSendAt(size_t index) {
  EditScript([&](Script& script) { script.post_send_fails_at = index; });
}

void FailNextDoorbell() {
  EditScript([](Script& script) { script.doorbell_fails = true; });
}

void RewriteNextPrivateData(Call call, std::function<void(std::string&)> rewrite) {
  EditScript([&](Script& script) { script.private_data_rewrites[call] = std::move(rewrite); });
}

void HoldSendCompletions() {
  EditScript([](Script& script) { script.send_completions_held = true; });
}

void ReleaseSendCompletions() {
  const auto lock = Lock();
  nic().script.send_completions_held = false;
  ResumeAll();
}

void HoldRegistrations(size_t bytes) {
  EditScript([&](Script& script) { script.registrations_held_from = bytes; });
}

void ReleaseRegistrations() { HoldRegistrations(SIZE_MAX); }

void HoldDelivery() {
  EditScript([](Script& script) { script.delivery_held = true; });
}

void HoldDeliveryFrom(uint32_t qp_num) {
  const auto lock = Lock();
  nic().script.delivery_held_from = qp_num;
}

void ReleaseDelivery() {
  const auto lock = Lock();
  nic().script.delivery_held_from.reset();
  nic().script.delivery_held = false;
  ResumeAll();
}

void RaceArming(int count) {
  EditScript([&](Script& script) { script.arming_races = count; });
}

void DropEmptySends(bool drop) {
  const auto lock = Lock();
  nic().script.drops_empty_sends = drop;
  ResumeAll();
}

void SetLockedMemoryLimit(size_t bytes) {
  EditScript([&](Script& script) { script.locked_memory_limit = bytes; });
}

uint64_t PostedReceivesOf(uint32_t qp_num) {
  uint64_t count = 0;
  WithQp(qp_num, [&](Qp& qp) { count = qp.receives.posted - qp.receives.started; });
  return count;
}

bool BreakQp(uint32_t qp_num, int wc_status) {
  return WithQp(qp_num,
                [&](Qp& qp) { BreakWithStatus(qp, static_cast<ibv_wc_status>(wc_status)); });
}

bool BreakQpWithEvent(uint32_t qp_num, int event_type) {
  return WithQp(qp_num,
                [&](Qp& qp) { BreakWithEvent(qp, static_cast<ibv_event_type>(event_type)); });
}

bool BreakCqOf(uint32_t qp_num) {
  return WithQp(qp_num, [](Qp& qp) { FailCq(*qp.receives.cq); });
}

bool CutConnection(uint32_t qp_num, AfterCut after) {
  return WithQp(qp_num, [&](Qp& qp) { Cut(qp, after); });
}

void SetPortDown(int device) {
  const auto lock = Lock();
  Device& target = devices().at(device);
  if (std::exchange(target.port_up, false)) RaiseEvent(target, IBV_EVENT_PORT_ERR);
}

void SetPortUp(int device) {
  const auto lock = Lock();
  Device& target = devices().at(device);
  if (!std::exchange(target.port_up, true)) RaiseEvent(target, IBV_EVENT_PORT_ACTIVE);
  ResumeAll();
}

void SetRetryTime(std::chrono::microseconds time) {
  EditScript([&](Script& script) { script.retry_time = time; });
}

void MoveAddresses(int device) {
  const auto lock = Lock();
  for (Id* id : nic().ids.All()) {
    if (id->verbs != &devices().at(device) || id->state != Id::State::kListening) continue;
    id->address_moved = true;
    Post(*id, RDMA_CM_EVENT_ADDR_CHANGE);
  }
}

void FailDevice(int device) {
  const auto lock = Lock();
  Device& target = devices().at(device);
  target.health = Device::Health::kFailed;
  RaiseEvent(target, IBV_EVENT_DEVICE_FATAL);
  for (Qp* qp : nic().qps.All()) {
    if (qp->context == &target) Break(*qp);
  }
}

void RemoveDevice(int device) {
  const auto lock = Lock();
  Device& target = devices().at(device);
  target.health = Device::Health::kRemoved;
  RaiseEvent(target, IBV_EVENT_DEVICE_FATAL);
  for (Id* id : nic().ids.All()) {
    if (id->verbs != &target || id->state == Id::State::kRemoved) continue;
    Unpair(*id);
    if (!id->known_to_user) {
      DestroyId(*id);
      continue;
    }
    id->state = Id::State::kRemoved;
    if (id->qp != nullptr) MarkGone(*QpOf(*id));
    Post(*id, RDMA_CM_EVENT_DEVICE_REMOVAL);
  }
}

void RestoreDevice(int device) {
  const auto lock = Lock();
  devices().at(device).health = Device::Health::kWorking;
}

}  // namespace darpc::simnic
