#include <deque>

#include "benchmark/benchmark.h"
#include "src/base/timer.h"

namespace darpc::internal {
namespace {

// Stops the earliest timer and sets a later one, as calls with equal timeouts do. The argument is
// the number of pending timers.
void TimersStopAndSet(benchmark::State& state) {
  TimerQueue queue;
  std::deque<Timer> timers;
  TimePoint when;
  for (int i = 0; i < state.range(0); ++i)
    timers.emplace_back([] {}).Set(queue, when += Duration(1));
  while (state.KeepRunningBatch(state.range(0))) {
    for (Timer& timer : timers) {
      timer.Stop();
      timer.Set(queue, when += Duration(1));
    }
  }
}
BENCHMARK(TimersStopAndSet)->Arg(1)->Arg(64)->Arg(65536);

void TimersSetAndExpire(benchmark::State& state) {
  TimerQueue queue;
  Timer timer([] {});
  for (TimePoint now; state.KeepRunning();) {
    timer.Set(queue, now += Duration(1));
    benchmark::DoNotOptimize(queue.Expire(now));
  }
}
BENCHMARK(TimersSetAndExpire);

}  // namespace
}  // namespace darpc::internal
