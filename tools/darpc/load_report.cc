#include "tools/darpc/load_report.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tools/darpc/output.h"
#include "tools/darpc/session.h"

namespace darpc::command {
namespace {

struct Percentile {
  const char* label;
  const char* key;
  double fraction;
};

constexpr std::array<Percentile, 5> kPercentiles = {{
    {"p50", "p50_ns", 0.5},
    {"p90", "p90_ns", 0.9},
    {"p99", "p99_ns", 0.99},
    {"p99.9", "p999_ns", 0.999},
    {"max", "max_ns", 1},
}};

double SecondsOf(const LoadReport& report) {
  return std::chrono::duration<double>(report.elapsed).count();
}

double CallsPerSecond(const LoadReport& report) {
  return report.calls == 0 ? 0 : static_cast<double>(report.calls) / SecondsOf(report);
}

}  // namespace

void LoadReport::Add(const absl::Status& outcome, std::chrono::nanoseconds took) {
  ++calls;
  ++codes[outcome.code()];
  latency.Add(took);
  if (!outcome.ok() && errors++ == 0) first_error = outcome;
}

// In both forms the method's name is safe to print: a descriptor's names are identifiers.
std::string ToText(const LoadReport& report) {
  std::string text = absl::StrCat(report.method, " over ", report.transport, ", ",
                                  report.rate ? absl::StrCat(*report.rate, " calls/s planned")
                                              : absl::StrCat("depth ", report.depth),
                                  report.interrupted ? ", interrupted\n" : "\n");
  absl::StrAppend(&text, "calls       ", report.calls, " in ",
                  FormatSpan(absl::FromChrono(report.elapsed)), ", ",
                  FormatNumber(CallsPerSecond(report)), " calls/s\n");
  if (report.calls > 0) {
    const auto percentile = [&report](std::string* out, const Percentile& each) {
      absl::StrAppend(out, each.label, " ",
                      FormatSpan(absl::FromChrono(report.latency.Quantile(each.fraction))));
    };
    const auto code = [](std::string* out, const auto& each) {
      absl::StrAppend(out, CodeName(each.first), " ", each.second);
    };
    absl::StrAppend(&text, "latency     ", absl::StrJoin(kPercentiles, ", ", percentile), "\n",
                    "codes       ", absl::StrJoin(report.codes, ", ", code), "\n");
  }
  if (report.unfinished > 0) absl::StrAppend(&text, "unfinished  ", report.unfinished, "\n");
  if (report.unsent > 0) {
    absl::StrAppend(&text, "unsent      ", report.unsent, "; the rate was out of reach with ",
                    report.depth, " in flight\n");
  }
  return text;
}

std::string ToJson(const LoadReport& report) {
  std::string json = absl::StrFormat(
      R"({"method":"%s","transport":"%s","depth":%d,"rate":%s,"seconds":%.6f,"calls":%d,)"
      R"("errors":%d,"calls_per_s":%.2f)",
      report.method, report.transport, report.depth,
      report.rate ? absl::StrCat(*report.rate) : "null", SecondsOf(report), report.calls,
      report.errors, CallsPerSecond(report));
  for (const Percentile& each : kPercentiles) {
    absl::StrAppendFormat(&json, R"(,"%s":%d)", each.key,
                          report.latency.Quantile(each.fraction).count());
  }
  const auto code = [](std::string* out, const auto& each) {
    absl::StrAppendFormat(out, R"("%s":%d)", CodeName(each.first), each.second);
  };
  absl::StrAppendFormat(&json, R"(,"codes":{%s},"unsent":%d,"unfinished":%d,"interrupted":%s})",
                        absl::StrJoin(report.codes, ",", code), report.unsent, report.unfinished,
                        report.interrupted ? "true" : "false");
  return json + "\n";
}

}  // namespace darpc::command
