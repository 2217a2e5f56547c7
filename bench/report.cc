#include "bench/report.h"

#include "absl/strings/str_format.h"
#include "src/program/json.h"

namespace darpc::bench {
namespace {

double PerSecond(uint64_t amount, const Report& report) {
  const double seconds = std::chrono::duration<double>(report.elapsed).count();
  return seconds > 0 ? static_cast<double>(amount) / seconds : 0;
}

}  // namespace

std::string ToText(const Report& report) {
  const auto microseconds = [&](double fraction) {
    return std::chrono::duration<double, std::micro>(report.latency.Quantile(fraction)).count();
  };
  std::string beside = report.attachment_bytes
                           ? absl::StrFormat("; attachments at %.2f GB/s",
                                             PerSecond(*report.attachment_bytes, report) / 1e9)
                           : "";
  if (report.shares) {
    absl::StrAppendFormat(&beside, "; offered %.0f%% of capacity, goodput %.1f%%",
                          100 * report.shares->offered, 100 * report.shares->goodput);
  }
  return absl::StrFormat(
      "%s, %d bytes, depth %d: %d calls, %d errors, %.0f calls/s, %.3f GB/s; "
      "round trip p50 %.3f us, p99 %.3f us, p99.9 %.3f us%s\n",
      report.transport, report.size, report.depth, report.calls, report.errors,
      PerSecond(report.calls, report), PerSecond(report.calls, report) * report.size / 1e9,
      microseconds(0.5), microseconds(0.99), microseconds(0.999), beside);
}

std::string ToJson(const Report& report) {
  program::JsonObject json;
  json.Text("transport", report.transport).Number("size", report.size);
  json.Number("depth", report.depth).Number("calls", report.calls).Number("errors", report.errors);
  json.Decimal("calls_per_s", PerSecond(report.calls, report));
  json.Decimal("bytes_per_s", PerSecond(report.calls, report) * report.size);
  json.Number("p50_ns", report.latency.Quantile(0.5).count());
  json.Number("p99_ns", report.latency.Quantile(0.99).count());
  json.Number("p999_ns", report.latency.Quantile(0.999).count());
  if (report.attachment_bytes) {
    json.Decimal("beside_bytes_per_s", PerSecond(*report.attachment_bytes, report));
  }
  if (report.shares)
    json.Decimal("offered", report.shares->offered, 3)
        .Decimal("goodput", report.shares->goodput, 3);
  return json.ToString() + "\n";
}

}  // namespace darpc::bench
