#include <vector>

#include "bench/echo_client.h"
#include "bench/echo_service.h"
#include "benchmark/benchmark.h"
#include "darpc/testing.h"
#include "src/server/method_table.h"

namespace darpc::internal {
namespace {

void DispatchFindMethod(benchmark::State& state) {
  bench::EchoService service;
  const absl::StatusOr<MethodTable> table = MethodTable::Build({&service});
  if (!table.ok()) return state.SkipWithError("cannot build the table");
  MethodId id = PrivateAccess::DefinitionOf(service).handlers.front().method->id;
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(id);
    benchmark::DoNotOptimize(table->Find(id));
  }
}
BENCHMARK(DispatchFindMethod);

// Times a call from stub to handler and back in one thread. The argument is the size of a Batch. It
// includes protobuf, and the Sandbox's pipe in place of a transport.
void DispatchWholeCall(benchmark::State& state) {
  bench::EchoService service;
  testing::Sandbox sandbox;
  const absl::StatusOr<Channel> channel = sandbox.ServeAndConnect({&service});
  if (!channel.ok()) return state.SkipWithError("cannot connect");
  const bench::EchoRpc::Stub stub(*channel);
  bench::EchoClient client(32);
  std::vector<bench::PendingEcho> echoes(state.range(0));
  bench::Report report;
  while (state.KeepRunningBatch(state.range(0))) {
    const Batch batch(*channel);
    for (bench::PendingEcho& echo : echoes) client.Send(stub, report.calls, echo);
    for (bench::PendingEcho& echo : echoes) client.Collect(echo, report);
  }
  if (report.errors > 0) state.SkipWithError("a call failed");
}
BENCHMARK(DispatchWholeCall)->Arg(1)->Arg(64);

}  // namespace
}  // namespace darpc::internal
