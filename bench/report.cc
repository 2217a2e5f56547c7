#include "bench/report.h"

#include "absl/strings/str_format.h"

namespace darpc::bench {
namespace {

double CallsPerSecond(const Report& report) {
  const double seconds = std::chrono::duration<double>(report.elapsed).count();
  return seconds > 0 ? static_cast<double>(report.calls) / seconds : 0;
}

}  // namespace

std::string ToText(const Report& report) {
  const auto microseconds = [&](double fraction) {
    return std::chrono::duration<double, std::micro>(report.latency.Quantile(fraction)).count();
  };
  return absl::StrFormat(
      "%s, %d bytes, depth %d: %d calls, %d errors, %.0f calls/s; "
      "round trip p50 %.3f us, p99 %.3f us, p99.9 %.3f us\n",
      report.transport, report.size, report.depth, report.calls, report.errors,
      CallsPerSecond(report), microseconds(0.5), microseconds(0.99), microseconds(0.999));
}

std::string ToJson(const Report& report) {
  return absl::StrFormat(
      R"({"transport": "%s", "size": %d, "depth": %d, "calls": %d, "errors": %d, )"
      R"("calls_per_s": %.1f, "bytes_per_s": %.1f, "p50_ns": %d, "p99_ns": %d, "p999_ns": %d})"
      "\n",
      report.transport, report.size, report.depth, report.calls, report.errors,
      CallsPerSecond(report), CallsPerSecond(report) * report.size,
      report.latency.Quantile(0.5).count(), report.latency.Quantile(0.99).count(),
      report.latency.Quantile(0.999).count());
}

}  // namespace darpc::bench
