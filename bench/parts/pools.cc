#include <vector>

#include "benchmark/benchmark.h"
#include "darpc/buffer.h"
#include "src/client/call_pool.h"

namespace darpc::internal {
namespace {

// Takes as many calls as the argument says, and returns them. The time is per call.
void PoolsCall(benchmark::State& state) {
  std::vector<Call*> calls(state.range(0));
  while (state.KeepRunningBatch(state.range(0))) {
    for (Call*& call : calls) call = &TakeFromCallPool();
    for (Call* call : calls) ReturnToCallPool(*call);
  }
}
BENCHMARK(PoolsCall)->Arg(1)->Arg(64)->Arg(4096);

// Allocates and releases a buffer whose size is the argument.
void PoolsBuffer(benchmark::State& state) {
  while (state.KeepRunning()) {
    if (!Buffer::Allocate(state.range(0)).ok()) state.SkipWithError("cannot allocate a buffer");
  }
}
BENCHMARK(PoolsBuffer)->Arg(4 << 10)->Arg(1 << 20);

}  // namespace
}  // namespace darpc::internal
