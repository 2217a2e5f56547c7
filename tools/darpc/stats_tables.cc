#include "tools/darpc/stats_tables.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "src/program/units.h"
#include "tools/darpc/output.h"
#include "tools/darpc/session.h"

namespace darpc::command {
namespace {

constexpr Table::Align kLeft = Table::Align::kLeft;

// Beyond this many connections, the busiest are shown.
constexpr size_t kMostConnections = 32;

std::string Latency(const v1::Histogram& histogram, double fraction) {
  return histogram.buckets().empty() ? "" : FormatShortDuration(Quantile(histogram, fraction));
}

class Tables {
 public:
  Tables(const v1::ServerStatistics& statistics, Counts counts)
      : statistics_(statistics), rates_(counts == Counts::kPerSecond) {}

  std::string Title() const {
    return absl::StrCat(rates_ ? "last " : "up ", FormatShortDuration(absl::Nanoseconds(span_ns())),
                        "\n");
  }

  std::string Methods() const {
    const auto outcome = [this](std::string* out, const v1::MethodStatistics::Outcome& each) {
      absl::StrAppend(out, CodeName(static_cast<absl::StatusCode>(each.code())), " ",
                      Count(each.calls()));
    };
    Table table({{"METHOD", kLeft},
                 {Counted("CALLS")},
                 {"P50"},
                 {"P99"},
                 {"WAIT P99"},
                 {Counted("SHED")},
                 {Counted("CODES"), kLeft}});
    for (const v1::MethodStatistics& method : statistics_.methods()) {
      table.AddRow({method.name(), Count(method.calls()), Latency(method.latency(), 0.5),
                    Latency(method.latency(), 0.99), Latency(method.queue_delay(), 0.99),
                    Count(method.shed()), absl::StrJoin(method.outcomes(), ", ", outcome)});
    }
    if (const uint64_t unknown = statistics_.unknown_method_calls(); unknown > 0) {
      table.AddRow({"(unknown methods)", Count(unknown), "", "", "", "", ""});
    }
    return table.ToString();
  }

  std::string Cores() const {
    Table table({{"CORE"},
                 {"LOAD"},
                 {"CONNECTIONS"},
                 {Counted("COMPLETIONS")},
                 {Counted("DOORBELLS")},
                 {Counted("STALLS")},
                 {"RUNNING", kLeft}});
    for (int index = 0; const v1::CoreStatistics& core : statistics_.cores()) {
      const double load = std::min(static_cast<double>(core.busy_ns()) / span_ns(), 1.0);
      table.AddRow({absl::StrCat(index++), absl::StrFormat("%.1f%%", 100 * load),
                    absl::StrCat(core.connections()), Count(core.completions()),
                    Count(core.traffic().doorbells()), Count(core.traffic().credit_stalls()),
                    core.running()});
    }
    return table.ToString();
  }

  std::string Connections() const {
    std::vector<const v1::ConnectionStatistics*> shown(statistics_.connections().pointer_begin(),
                                                       statistics_.connections().pointer_end());
    std::string rest;
    if (shown.size() > kMostConnections) {
      std::ranges::sort(shown, [](const auto* a, const auto* b) {
        return a->traffic().slots_received() > b->traffic().slots_received();
      });
      rest = absl::StrCat("and ", shown.size() - kMostConnections, " less busy; --json has all\n");
      shown.resize(kMostConnections);
    }
    Table table({{"CONNECTION"},
                 {"PEER", kLeft},
                 {"TRANSPORT", kLeft},
                 {"KEY", kLeft},
                 {"CORE"},
                 {"DEPTH"},
                 {Counted("IN")},
                 {Counted("OUT")},
                 {Counted("STALLS")},
                 {Counted("SHORT")}});
    for (const v1::ConnectionStatistics* const each : shown) {
      const v1::Traffic& traffic = each->traffic();
      table.AddRow(
          {absl::StrCat(each->id()), each->peer(),
           absl::StrCat(each->grpc() ? "grpc" : each->transport(), each->encrypted() ? "+tls" : ""),
           each->key_name(), absl::StrCat(each->core()), absl::StrCat(each->queue_depth()),
           Count(traffic.slots_received()), Count(traffic.slots_sent()),
           Count(traffic.credit_stalls()), Count(traffic.client_short_of_credit())});
    }
    return table.ToString() + rest;
  }

  std::string Rejections() const {
    return absl::StrFormat("turned away%s: %s for a wrong or missing key, %s while unproven\n",
                           rates_ ? " a second" : "", Count(statistics_.refused_keys()),
                           Count(statistics_.unproven_dropped()));
  }

  std::string Pinned() const {
    const v1::PinnedBytes& pinned = statistics_.pinned();
    return absl::StrFormat(
        "messages %s of %s\npinned %s of %s: %s receiving, %s sending, %s bulk\n",
        program::SizeText(statistics_.memory_used()),
        program::SizeText(statistics_.memory_budget()),
        program::SizeText(pinned.receiving() + pinned.sending() + pinned.bulk()),
        program::SizeText(pinned.budget()), program::SizeText(pinned.receiving()),
        program::SizeText(pinned.sending()), program::SizeText(pinned.bulk()));
  }

 private:
  double span_ns() const { return std::max(static_cast<double>(statistics_.uptime_ns()), 1.0); }

  std::string Counted(const char* heading) const {
    return absl::StrCat(heading, rates_ ? "/S" : "");
  }

  std::string Count(uint64_t count) const {
    return rates_ ? FormatNumber(static_cast<double>(count) * 1e9 / span_ns())
                  : absl::StrCat(count);
  }

  const v1::ServerStatistics& statistics_;
  const bool rates_;
};

}  // namespace

std::string ToTables(const v1::ServerStatistics& statistics, Counts counts) {
  const Tables tables(statistics, counts);
  return absl::StrJoin({tables.Title(), tables.Methods(), tables.Cores(), tables.Connections(),
                        tables.Rejections() + tables.Pinned()},
                       "\n");
}

}  // namespace darpc::command
