// Measures why the library has two ways to sleep and two completion protocols.

#include <atomic>
#include <thread>

#include "benchmark/benchmark.h"
#include "darpc/promise.h"
#include "src/base/fd.h"
#include "src/loop/wait_queue.h"

namespace darpc::internal {
namespace {

class ByWaitQueue {
 public:
  void Await(Condition done) {
    const MutexLock lock(mutex_);
    queue_.Wait(mutex_, done, kNever);
  }

  void Wake() {
    const MutexLock lock(mutex_);
    queue_.WakeSatisfied();
  }

 private:
  Mutex mutex_;
  WaitQueue queue_ ABSL_GUARDED_BY(mutex_);
};

class ByEventFd {
 public:
  void Await(Condition /*done*/) const { SleepOn(event_, {}, kNever); }
  void Wake() const { event_.Notify(); }

 private:
  const EventFd event_ = EventFd::Create().value();
};

// Two threads wake each other in turn. An iteration is two wake-ups.
template <typename Sleeper>
void WakeEachOther(benchmark::State& state) {
  Sleeper sleepers[2];
  std::atomic<int> turn = 0;
  const auto play = [&](int side) {
    const auto my_turn = [&] { return turn == side; };
    while (!my_turn()) sleepers[side].Await(my_turn);
    turn = 1 - side;
    sleepers[1 - side].Wake();
  };
  const std::jthread other([&, count = state.max_iterations] {
    for (benchmark::IterationCount i = 0; i < count; ++i) play(1);
  });
  while (state.KeepRunning()) play(0);
}
BENCHMARK_TEMPLATE(WakeEachOther, ByWaitQueue)->UseRealTime()->MeasureProcessCPUTime();
BENCHMARK_TEMPLATE(WakeEachOther, ByEventFd)->UseRealTime()->MeasureProcessCPUTime();

// This is what each call would pay if it completed as every other future does.
void CompleteASharedOperation(benchmark::State& state) {
  std::thread([] {}).join();  // A process with one thread skips its atomic instructions.
  while (state.KeepRunning()) {
    Promise<> promise;
    Future<> future = promise.TakeFuture();
    promise.Set(absl::OkStatus());
    benchmark::DoNotOptimize(future.Get());
  }
}
BENCHMARK(CompleteASharedOperation);

}  // namespace
}  // namespace darpc::internal
