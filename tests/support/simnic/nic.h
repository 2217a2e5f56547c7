// The state of the simulation, and the services that all its parts use. Every rdma-core function
// and control function starts with Lock(); everything else here requires that lock.

#pragma once

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/support/simnic/mutex.h"
#include "tests/support/simnic/objects.h"
#include "tests/support/simnic/simnic.h"
#include "tests/support/simnic/traits.h"

namespace darpc::simnic {

[[nodiscard]] std::unique_lock<Mutex> Lock();

// A number that is never 0 and never repeats, even after Reset.
uint64_t NextSerial();

// Marks `object` destroyed, but keeps its memory for a while, so that a late use is detected.
void Quarantine(std::shared_ptr<Object> object);

// Owns the live objects of one type, oldest first.
template <typename T>
class Pool {
 public:
  T& Create() {
    const uint64_t serial = NextSerial();
    T& object = *objects_.emplace(serial, std::make_shared<T>()).first->second;
    object.serial = serial;
    return object;
  }

  void Destroy(T& object) { Quarantine(std::move(objects_.extract(object.serial).mapped())); }

  void DestroyAll() {
    for (T* object : All()) Destroy(*object);
  }

  // Returns a copy, so the caller may destroy objects as it goes.
  std::vector<T*> All() const {
    std::vector<T*> all;
    all.reserve(objects_.size());
    for (const auto& [serial, object] : objects_) all.push_back(object.get());
    return all;
  }

  size_t size() const { return objects_.size(); }

 private:
  std::map<uint64_t, std::shared_ptr<T>> objects_;
};

// The faults that a test has asked for.
struct Script {
  struct Failure {
    Call call;
    int error;
    int calls_left;
  };

  FaultRates rates;
  uint64_t random_state = 0;
  std::vector<Failure> failures;
  std::optional<size_t> post_send_fails_at;
  bool doorbell_fails = false;
  std::map<Call, std::function<void(std::string&)>> private_data_rewrites;
  bool send_completions_held = false;
  bool delivery_held = false;
  std::optional<uint32_t> delivery_held_from;
  bool drops_empty_sends = false;
  int arming_races = 0;
  size_t locked_memory_limit = SIZE_MAX;
  size_t registrations_held_from = SIZE_MAX;
  std::chrono::microseconds retry_time{3000};
};

// Everything that Reset starts afresh.
struct Nic {
  Traits traits = TraitsOf(Profile::kMlx5);

  Pool<EventChannel> event_channels;
  Pool<Id> ids;
  Pool<CmEvent> cm_events;
  Pool<Pd> pds;
  Pool<Mr> mrs;
  Pool<Mw> mws;
  Pool<CompletionChannel> completion_channels;
  Pool<Cq> cqs;
  Pool<Qp> qps;

  std::unordered_multimap<uint16_t, Id*> ids_by_port;
  uint16_t ports_handed_out = 0;
  std::unordered_map<uint32_t, Mr*> mrs_by_lkey;
  uint32_t keys_issued = 0;
  std::unordered_map<uint32_t, Mw*> mws_by_index;
  uint32_t windows_issued = 0;
  std::vector<uint32_t> free_qp_numbers;
  uint32_t last_qp_number = 0x100;
  size_t pinned_bytes = 0;
  bool fork_initialized = false;

  Script script;
  Counters counters;
  Settings settings;
  std::vector<Violation> violations;
  bool tolerates_violations = false;
};

Nic& nic();
inline const Traits& traits() { return nic().traits; }
std::array<Device, kDeviceCount>& devices();

// ---- Breaches ----

void RecordViolation(Rule rule, std::string message);

template <typename... Parts>
void Report(Rule rule, const Parts&... parts) {
  RecordViolation(rule, absl::StrCat(parts...));
}

// Returns the object behind a handle that was passed to `function`. If there is none, reports a
// violation and returns null.
template <typename T, typename Handle>
T* Live(Handle* handle, const char* function) {
  T* object = static_cast<T*>(handle);
  if (object == nullptr) {
    Report(Rule::kBadArgument, function, " was given a null handle");
  } else if (object->destroyed) {
    Report(Rule::kUseAfterDestroy, function, " was given a destroyed object");
    return nullptr;
  }
  return object;
}

// ---- Failing in rdma-core's ways ----

inline int FailWithErrno(int error) {
  errno = error;
  return -1;
}

inline std::nullptr_t FailWithNull(int error) {
  errno = error;
  return nullptr;
}

// ---- Faults ----

// Returns a seeded random number below `bound`.
uint64_t Random(uint64_t bound);

// Decides whether to inject a random fault that has this rate.
bool ShouldInject(double rate);

// The errno value with which this call is to fail, or 0. Posts get scripted failures only.
int InjectedError(Call call);

// ---- Time ----

std::chrono::microseconds RandomDelay();

// Runs `action` on a background thread, with the lock held, unless `object` is destroyed first.
void After(std::chrono::microseconds delay, Object& object, std::function<void()> action);

}  // namespace darpc::simnic
