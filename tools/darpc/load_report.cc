#include "tools/darpc/load_report.h"

#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "src/program/json.h"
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

// The method's name is safe to print, because a descriptor's names are identifiers.
std::string ToText(const LoadReport& report) {
  std::string text = absl::StrCat(report.method, " over ", report.transport, ", ",
                                  report.rate ? absl::StrCat(*report.rate, " calls/s planned")
                                              : absl::StrCat("depth ", report.depth),
                                  report.interrupted ? ", interrupted\n" : "\n");
  absl::StrAppend(&text, "calls       ", report.calls, " in ",
                  FormatShortDuration(absl::FromChrono(report.elapsed)), ", ",
                  FormatNumber(CallsPerSecond(report)), " calls/s\n");
  if (report.calls > 0) {
    const auto percentile = [&report](std::string* out, const Percentile& each) {
      absl::StrAppend(
          out, each.label, " ",
          FormatShortDuration(absl::FromChrono(report.latency.Quantile(each.fraction))));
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
  program::JsonObject json;
  json.Text("method", report.method).Text("transport", report.transport);
  json.Number("depth", report.depth);
  if (!report.rate.has_value()) {
    json.Null("rate");
  } else if (*report.rate == std::trunc(*report.rate)) {
    json.Number("rate", std::llround(*report.rate));
  } else {
    json.Decimal("rate", *report.rate, /*places=*/9);
  }
  json.Decimal("seconds", SecondsOf(report), /*places=*/6);
  json.Number("calls", report.calls).Number("errors", report.errors);
  json.Decimal("calls_per_s", CallsPerSecond(report), /*places=*/2);
  for (const Percentile& each : kPercentiles) {
    json.Number(each.key, report.latency.Quantile(each.fraction).count());
  }
  program::JsonObject codes;
  for (const auto& [code, count] : report.codes) codes.Number(CodeName(code), count);
  json.Object("codes", codes).Number("unsent", report.unsent);
  json.Number("unfinished", report.unfinished).Flag("interrupted", report.interrupted);
  return json.ToCompactString() + "\n";
}

}  // namespace darpc::command
