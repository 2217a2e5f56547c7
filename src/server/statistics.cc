#include "src/server/statistics.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "darpc/pinned_memory.h"
#include "src/protocol/meter_report.h"
#include "src/server/reactor.h"

namespace darpc {
namespace internal {
namespace {

void ReportMethod(const ReactorGroup& group, const BoundMethod& method,
                  v1::MethodStatistics& report) {
  std::vector<const MethodMeter*> of_cores;
  for (const auto& reactor : group.reactors()) of_cores.push_back(&reactor->meter(method));
  const Meters<MethodMeter> meters = of_cores;
  report.set_name(std::string(method.name()));
  ReportCalls(meters, report);
  report.set_shed(SumOf(meters, &MethodMeter::shed));
  ReportHistogram(meters, &MethodMeter::queue_delay, *report.mutable_queue_delay());
}

void ReportCore(const Reactor& reactor, v1::ServerStatistics& server) {
  v1::CoreStatistics& core = *server.add_cores();
  core.set_busy_ns(reactor.loop().meter().busy_ns());
  core.set_completions(reactor.loop().meter().completions());
  if (const std::string_view* running = reactor.running_handler().name()) {
    core.set_running(std::string(*running));
  }
  reactor.registry().Report(server, core);
  server.set_unknown_method_calls(server.unknown_method_calls() + reactor.unknown_method_calls());
  server.set_refused_keys(server.refused_keys() + reactor.refused_keys());
  server.set_unproven_dropped(server.unproven_dropped() + reactor.unproven_dropped());
}

}  // namespace

v1::ServerStatistics CollectStatistics(const ReactorGroup& group) {
  v1::ServerStatistics server;
  for (const BoundMethod* method : group.methods().SortedByName()) {
    ReportMethod(group, *method, *server.add_methods());
  }
  for (const auto& reactor : group.reactors()) ReportCore(*reactor, server);
  auto& connections = *server.mutable_connections();
  std::sort(connections.pointer_begin(), connections.pointer_end(),
            [](const auto* a, const auto* b) { return a->id() < b->id(); });
  server.set_uptime_ns(group.uptime().count());
  server.set_memory_budget(group.budget()->limit());
  server.set_memory_used(group.budget()->used());

  const PinnedMemory in_use = PinnedMemoryInUse();
  v1::PinnedBytes& pinned = *server.mutable_pinned();
  pinned.set_budget(in_use.budget);
  pinned.set_receiving(in_use.receiving);
  pinned.set_sending(in_use.sending);
  pinned.set_bulk(in_use.bulk);
  return server;
}

}  // namespace internal

absl::Duration Quantile(const v1::Histogram& histogram, double fraction) {
  double calls = 0;
  for (const auto& bucket : histogram.buckets()) calls += static_cast<double>(bucket.calls());
  double rank = std::ceil(std::clamp(fraction, 0.0, 1.0) * calls);
  for (const auto& bucket : histogram.buckets()) {
    rank -= static_cast<double>(bucket.calls());
    if (rank <= 0) return absl::Nanoseconds(bucket.below_ns());
  }
  return absl::ZeroDuration();
}

}  // namespace darpc
