#include "bench/report.h"

#include "absl/strings/str_format.h"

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
  const std::string beside = report.bytes_beside
                                 ? absl::StrFormat("; attachments at %.2f GB/s",
                                                   PerSecond(*report.bytes_beside, report) / 1e9)
                                 : "";
  return absl::StrFormat(
      "%s, %d bytes, depth %d: %d calls, %d errors, %.0f calls/s, %.3f GB/s; "
      "round trip p50 %.3f us, p99 %.3f us, p99.9 %.3f us%s\n",
      report.transport, report.size, report.depth, report.calls, report.errors,
      PerSecond(report.calls, report), PerSecond(report.calls, report) * report.size / 1e9,
      microseconds(0.5), microseconds(0.99), microseconds(0.999), beside);
}

std::string ToJson(const Report& report) {
  const std::string beside = report.bytes_beside
                                 ? absl::StrFormat(R"(, "beside_bytes_per_s": %.1f)",
                                                   PerSecond(*report.bytes_beside, report))
                                 : "";
  return absl::StrFormat(
      R"({"transport": "%s", "size": %d, "depth": %d, "calls": %d, "errors": %d, )"
      R"("calls_per_s": %.1f, "bytes_per_s": %.1f, "p50_ns": %d, "p99_ns": %d, "p999_ns": %d%s})"
      "\n",
      report.transport, report.size, report.depth, report.calls, report.errors,
      PerSecond(report.calls, report), PerSecond(report.calls, report) * report.size,
      report.latency.Quantile(0.5).count(), report.latency.Quantile(0.99).count(),
      report.latency.Quantile(0.999).count(), beside);
}

}  // namespace darpc::bench
