#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <limits>
#include <map>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "darpc/prometheus.h"

namespace darpc {
namespace {

using ::prometheus::ClientMetric;
using ::prometheus::MetricFamily;
using ::prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

// The bounds double from 256 ns to 17 s. One of the library's buckets ends at each bound, so no
// bucket is split.
constexpr uint64_t kFirstBoundNs = uint64_t{1} << 8;
constexpr uint64_t kLastBoundNs = uint64_t{1} << 34;

struct TrafficCounter {
  const char* name;
  const char* help;
  uint64_t (v1::Traffic::*read)() const;
};

constexpr std::array<TrafficCounter, 7> kTrafficCounters = {{
    {"slots_sent", "Slots sent.", &v1::Traffic::slots_sent},
    {"slots_received", "Slots received.", &v1::Traffic::slots_received},
    {"doorbells", "Times that slots were handed to the transport.", &v1::Traffic::doorbells},
    {"credit_stalls", "Times that the server began to wait for a credit.",
     &v1::Traffic::credit_stalls},
    {"client_short_of_credit", "Slots in which a client said that it had at most one credit left.",
     &v1::Traffic::client_short_of_credit},
    {"bulk_sent_bytes", "Bytes of attachments and regions that went to clients.",
     &v1::Traffic::bulk_bytes_sent},
    {"bulk_received_bytes", "Bytes of attachments and regions that came from clients.",
     &v1::Traffic::bulk_bytes_received},
}};

double ToSeconds(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

Labels With(Labels labels, ClientMetric::Label more) {
  labels.push_back(std::move(more));
  return labels;
}

// Gathers series into their families, which keep the order of their first series.
class Families {
 public:
  template <typename Number>
  void AddCounter(const std::string& name, const char* help, Labels labels, Number value) {
    Add(name + "_total", help, MetricType::Counter, std::move(labels)).counter.value =
        static_cast<double>(value);
  }

  template <typename Number>
  void AddGauge(const std::string& name, const char* help, Labels labels, Number value) {
    Add(name, help, MetricType::Gauge, std::move(labels)).gauge.value = static_cast<double>(value);
  }

  void AddHistogram(const std::string& name, const char* help, Labels labels,
                    const v1::Histogram& source) {
    ClientMetric::Histogram& histogram =
        Add(name, help, MetricType::Histogram, std::move(labels)).histogram;
    auto next = source.buckets().begin();
    const auto count_up_to = [&](uint64_t bound_ns) {
      for (; next != source.buckets().end() && next->below_ns() <= bound_ns; ++next) {
        histogram.sample_count += next->calls();
      }
      return histogram.sample_count;
    };
    for (uint64_t bound = kFirstBoundNs; bound <= kLastBoundNs; bound *= 2) {
      histogram.bucket.push_back({count_up_to(bound), ToSeconds(bound)});
    }
    histogram.bucket.push_back({count_up_to(std::numeric_limits<uint64_t>::max()),
                                std::numeric_limits<double>::infinity()});
    histogram.sample_sum = ToSeconds(source.sum_ns());
  }

  std::vector<MetricFamily> Take() && { return std::move(families_); }

 private:
  ClientMetric& Add(const std::string& suffix, const char* help, MetricType type, Labels labels) {
    const std::string name = "darpc_" + suffix;
    auto family = std::ranges::find(families_, name, &MetricFamily::name);
    if (family == families_.end()) family = families_.insert(family, {name, help, type, {}});
    ClientMetric& series = family->metric.emplace_back();
    series.label = std::move(labels);
    return series;
  }

  std::vector<MetricFamily> families_;
};

void AddTraffic(const std::string& prefix, const Labels& labels, const v1::Traffic& traffic,
                Families& families) {
  for (const auto& [name, help, read] : kTrafficCounters) {
    families.AddCounter(prefix + name, help, labels, (traffic.*read)());
  }
}

// A series that starts at zero lets rate() see the first call.
template <typename Outcomes>
void AddOutcomes(const std::string& name, const char* help, const Labels& labels,
                 const Outcomes& outcomes, Families& families) {
  std::map<int, uint64_t> counts = {{static_cast<int>(absl::StatusCode::kOk), 0}};
  for (const auto& outcome : outcomes) counts[outcome.code()] = outcome.calls();
  for (const auto& [code, calls] : counts) {
    const std::string text = absl::StatusCodeToString(static_cast<absl::StatusCode>(code));
    families.AddCounter(name, help,
                        With(labels, {"code", text.empty() ? std::to_string(code) : text}), calls);
  }
}

void AddMethod(const v1::MethodStatistics& method, Families& families) {
  const ClientMetric::Label name = {"method", method.name()};
  families.AddCounter("calls", "Calls that have started or were refused.", {name}, method.calls());
  AddOutcomes("answers", "Calls that were answered, by status code.", {name}, method.outcomes(),
              families);
  families.AddHistogram("call_duration_seconds",
                        "From a handler's start to its answer, estimated from samples.", {name},
                        method.latency());
  families.AddHistogram("queue_delay_seconds",
                        "From a call's arrival to its handler's start, estimated from samples.",
                        {name}, method.queue_delay());
  families.AddCounter("shed_calls", "Calls refused because they would have missed their deadlines.",
                      {name}, method.shed());
}

void AddCore(int index, const v1::CoreStatistics& core, Families& families) {
  const Labels labels = {{"core", std::to_string(index)}};
  families.AddCounter("core_busy_seconds", "Time spent on work, not polling in vain or asleep.",
                      labels, ToSeconds(core.busy_ns()));
  families.AddGauge("core_connections", "Open connections.", labels, core.connections());
  families.AddCounter("core_completions", "Events from the transports.", labels,
                      core.completions());
  AddTraffic("core_", labels, core.traffic(), families);
  if (!core.running().empty()) {
    families.AddGauge("core_running", "1 for the handler or hook that the core is in just now.",
                      {labels.front(), {"handler", core.running()}}, 1);
  }
}

void AddConnection(const v1::ConnectionStatistics& connection, Families& families) {
  const Labels labels = {{"connection", std::to_string(connection.id())},
                         {"peer", connection.peer()},
                         {"transport", connection.transport()},
                         {"key", connection.key_name()},
                         {"core", std::to_string(connection.core())}};
  families.AddGauge("connection_queue_depth", "Calls that have arrived and are not yet answered.",
                    labels, connection.queue_depth());
  AddTraffic("connection_", labels, connection.traffic(), families);
}

void AddConnections(const v1::ServerStatistics& statistics, int most, Families& families) {
  for (const Transport transport : {Transport::kRdma, Transport::kShm, Transport::kTcp}) {
    const std::string name(TransportName(transport));
    families.AddGauge(
        "connections", "Open connections.", {{"transport", name}},
        std::ranges::count(statistics.connections(), name, &v1::ConnectionStatistics::transport));
  }
  const int shown = std::clamp(most, 0, statistics.connections_size());
  families.AddGauge("connections_omitted", "Open connections that have no series of their own.", {},
                    statistics.connections_size() - shown);
  for (int i = 0; i < shown; ++i) AddConnection(statistics.connections(i), families);
}

void AddPinned(const v1::PinnedBytes& pinned, Families& families) {
  families.AddGauge("pinned_budget_bytes", "The most memory that the process may pin.", {},
                    pinned.budget());
  for (const auto& [use, bytes] :
       {std::pair("receiving", pinned.receiving()), std::pair("sending", pinned.sending()),
        std::pair("bulk", pinned.bulk())}) {
    families.AddGauge("pinned_bytes", "Memory that the process has pinned.", {{"use", use}}, bytes);
  }
}

void AddClientMethod(const Labels& labels, const v1::ChannelStatistics::Method& method,
                     Families& families) {
  families.AddCounter("client_calls", "Calls that were sent, retries and hedges among them.",
                      labels, method.calls());
  AddOutcomes("client_outcomes", "Calls that were sent and have ended, by status code.", labels,
              method.outcomes(), families);
  families.AddHistogram("client_call_duration_seconds",
                        "From sending a call to its outcome, estimated from samples.", labels,
                        method.latency());
  families.AddCounter("client_retries", "Calls that were sent again after a failure.", labels,
                      method.retries());
  families.AddCounter("client_hedges", "Calls that were sent again for lack of an answer.", labels,
                      method.hedges());
}

void AddClientServer(const Labels& labels, const v1::ChannelStatistics::Server& server,
                     Families& families) {
  using Statistics = v1::ChannelStatistics;
  for (int state = Statistics::State_MIN; state <= Statistics::State_MAX; ++state) {
    families.AddGauge(
        "client_server_state", "1 for the state that the server is in.",
        With(labels, {"state", Statistics::State_Name(static_cast<Statistics::State>(state))}),
        state == server.state() ? 1 : 0);
  }
  families.AddGauge("client_connections", "Open connections.", labels, server.connections());
  families.AddCounter("client_bulk_sent_bytes",
                      "Bytes of attachments and regions that went to the server.", labels,
                      server.bulk_bytes_sent());
  families.AddCounter("client_bulk_received_bytes",
                      "Bytes of attachments and regions that came from the server.", labels,
                      server.bulk_bytes_received());
  for (const auto& method : server.methods())
    AddClientMethod(With(labels, {"method", method.name()}), method, families);
}

}  // namespace

std::vector<MetricFamily> ToMetrics(const v1::ServerStatistics& statistics,
                                    const PrometheusOptions& options) {
  Families families;
  families.AddGauge("uptime_seconds", "Time since the server started.", {},
                    ToSeconds(statistics.uptime_ns()));
  for (const v1::MethodStatistics& method : statistics.methods()) AddMethod(method, families);
  families.AddCounter("unknown_method_calls", "Calls of a method that the server lacks.", {},
                      statistics.unknown_method_calls());
  families.AddCounter("refused_keys", "Connections refused for a wrong or missing key.", {},
                      statistics.refused_keys());
  families.AddCounter("unproven_dropped", "Connections ended because too many were unproven.", {},
                      statistics.unproven_dropped());
  for (int i = 0; i < statistics.cores_size(); ++i) AddCore(i, statistics.cores(i), families);
  AddConnections(statistics, options.max_connections, families);
  families.AddGauge("memory_budget_bytes", "The most bytes of messages that the server may hold.",
                    {}, statistics.memory_budget());
  families.AddGauge("memory_used_bytes", "Bytes of messages that the server holds.", {},
                    statistics.memory_used());
  AddPinned(statistics.pinned(), families);
  return std::move(families).Take();
}

std::vector<MetricFamily> ToMetrics(const std::map<std::string, v1::ChannelStatistics>& channels) {
  Families families;
  for (const auto& [name, statistics] : channels) {
    for (const auto& server : statistics.servers())
      AddClientServer({{"channel", name}, {"server", server.address()}}, server, families);
    for (const auto& method : statistics.unsent()) {
      AddOutcomes("client_unsent_calls", "Calls that ended while they waited in the channel.",
                  {{"channel", name}, {"method", method.name()}}, method.outcomes(), families);
    }
  }
  return std::move(families).Take();
}

std::vector<MetricFamily> PrometheusCollector::Collect() const {
  std::map<std::string, v1::ChannelStatistics> channels;
  for (const auto& [name, channel] : options_.channels) channels[name] = channel.statistics();
  std::vector<MetricFamily> metrics;
  if (server_ != nullptr) metrics = ToMetrics(server_->statistics(), options_);
  std::ranges::move(ToMetrics(channels), std::back_inserter(metrics));
  if (options_.more_metrics)
    std::ranges::move(options_.more_metrics(), std::back_inserter(metrics));
  return metrics;
}

}  // namespace darpc
