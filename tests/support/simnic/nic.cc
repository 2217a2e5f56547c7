#include "tests/support/simnic/nic.h"

#include <condition_variable>
#include <deque>
#include <thread>

#include "tests/support/simnic/device.h"

namespace darpc::simnic {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kQuarantineSize = 4096;

struct Timer {
  std::shared_ptr<Object> object;
  std::function<void()> action;
};

// Never destroyed, so the timer thread and static destructors can use it until the process ends.
struct Process {
  Process() {
    for (int i = 0; i < kDeviceCount; ++i) OpenDevice(devices[i], i, nic.traits);
  }

  Mutex mutex;
  Nic nic;
  std::array<Device, kDeviceCount> devices = {};
  uint64_t last_serial = 0;
  std::deque<std::shared_ptr<Object>> quarantine;
  std::multimap<Clock::time_point, Timer> timers;
  std::condition_variable_any timer_added;
  bool timer_thread_started = false;
};

Process& process() {
  static auto* const instance = new Process;
  return *instance;
}

[[noreturn]] void RunTimers() {
  auto lock = Lock();
  auto& timers = process().timers;
  for (;;) {
    if (timers.empty()) {
      process().timer_added.wait(lock);
    } else if (const Clock::time_point due = timers.begin()->first; due > Clock::now()) {
      process().timer_added.wait_until(lock, due);
    } else {
      const Timer timer = std::move(timers.extract(timers.begin()).mapped());
      if (!timer.object->destroyed) timer.action();
    }
  }
}

// The errno value of a random failure of `call`, or 0.
int RandomError(Call call) {
  const FaultRates& rates = nic().script.rates;
  switch (call) {
    case Call::kPostSend:
    case Call::kPostRecv:
      return 0;
    case Call::kGetCqEvent:
    case Call::kGetAsyncEvent:
      return ShouldInject(rates.poll_fails) ? EINTR : 0;
    case Call::kGetCmEvent:
      return ShouldInject(rates.poll_fails) ? ENOMEM : 0;
    case Call::kPollCq:
    case Call::kReqNotifyCq:
      return ShouldInject(rates.poll_fails) ? EIO : 0;
    default:
      constexpr std::array kErrors = {ENOMEM, EINVAL, EIO};
      return ShouldInject(rates.call_fails) ? kErrors[Random(kErrors.size())] : 0;
  }
}

int ScriptedError(Call call) {
  std::vector<Script::Failure>& failures = nic().script.failures;
  int error = 0;
  for (Script::Failure& failure : failures) {
    if (failure.call == call && --failure.calls_left == 0) error = failure.error;
  }
  if (error == 0) return 0;
  std::erase_if(failures, [](const Script::Failure& failure) { return failure.calls_left == 0; });
  ++nic().counters.faults_injected;
  return error;
}

}  // namespace

std::unique_lock<Mutex> Lock() { return std::unique_lock(process().mutex); }

Nic& nic() { return process().nic; }

std::array<Device, kDeviceCount>& devices() { return process().devices; }

uint64_t NextSerial() { return ++process().last_serial; }

void Quarantine(std::shared_ptr<Object> object) {
  object->destroyed = true;
  auto& quarantine = process().quarantine;
  quarantine.push_back(std::move(object));
  if (quarantine.size() > kQuarantineSize) quarantine.pop_front();
}

// SplitMix64. Unlike the standard distributions, it gives the same numbers with every library.
uint64_t Random(uint64_t bound) {
  uint64_t bits = nic().script.random_state += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return (bits ^ (bits >> 31)) % bound;
}

bool ShouldInject(double rate) {
  constexpr uint64_t kResolution = uint64_t{1} << 32;
  if (rate <= 0 || static_cast<double>(Random(kResolution)) >= rate * kResolution) return false;
  ++nic().counters.faults_injected;
  return true;
}

int InjectedError(Call call) {
  const int error = ScriptedError(call);
  return error != 0 ? error : RandomError(call);
}

std::chrono::microseconds RandomDelay() { return std::chrono::microseconds(1 + Random(1000)); }

void After(std::chrono::microseconds delay, Object& object, std::function<void()> action) {
  process().timers.emplace(Clock::now() + delay,
                           Timer{object.shared_from_this(), std::move(action)});
  if (!std::exchange(process().timer_thread_started, true)) std::thread(RunTimers).detach();
  process().timer_added.notify_one();
}

}  // namespace darpc::simnic
