#include "src/protocol/ticket_table.h"

#include <vector>

#include "benchmark/benchmark.h"

namespace darpc::internal {
namespace {

// Redeems the oldest ticket and issues another. The argument is the number in flight.
void TicketsRedeemAndIssue(benchmark::State& state) {
  int call = 0;
  TicketTable<int> tickets;
  std::vector<Ticket> issued(state.range(0));
  for (Ticket& ticket : issued) ticket = tickets.Issue(call);
  while (state.KeepRunningBatch(state.range(0))) {
    for (Ticket& ticket : issued) {
      benchmark::DoNotOptimize(tickets.Release(ticket));
      ticket = tickets.Issue(call);
    }
  }
}
BENCHMARK(TicketsRedeemAndIssue)->Arg(1)->Arg(64)->Arg(65536);

}  // namespace
}  // namespace darpc::internal
