// These functions add meters up into the messages of statistics.proto, for clients and servers.
#pragma once

#include <functional>
#include <span>

#include "darpc/v1/statistics.pb.h"
#include "src/base/call_meter.h"

namespace darpc::internal {

template <typename Meter>
using Meters = std::span<const Meter* const>;

// Returns the sum of what `count` gives for each meter.
template <typename Meter, typename Count>
uint64_t SumOf(Meters<Meter> meters, Count count) {
  uint64_t total = 0;
  for (const Meter* meter : meters) total += std::invoke(count, *meter);
  return total;
}

// `which` gives the histogram of a meter.
template <typename Meter, typename Which>
void ReportHistogram(Meters<Meter> meters, Which which, v1::Histogram& report) {
  const auto sum = [&](auto count, auto... arguments) {
    return SumOf(meters,
                 [&](const Meter& meter) { return ((meter.*which)().*count)(arguments...); });
  };
  for (size_t index = 0; index < TimeHistogram::kBuckets; ++index) {
    if (const uint64_t calls = sum(&TimeHistogram::bucket, index); calls > 0) {
      v1::Histogram::Bucket& bucket = *report.add_buckets();
      bucket.set_below_ns(TimeHistogram::BoundOf(index));
      bucket.set_calls(calls);
    }
  }
  report.set_sum_ns(sum(&TimeHistogram::sum_ns));
  report.set_samples(sum(&TimeHistogram::samples));
}

// Sets the outcomes, calls and latency. The outcomes are read first, so they never exceed the
// calls.
template <typename Meter, typename Report>
void ReportCalls(Meters<Meter> meters, Report& report) {
  for (size_t code = 0; code < CallMeter::kCodes; ++code) {
    const uint64_t calls =
        SumOf(meters, [code](const Meter& meter) { return meter.answers(code); });
    if (calls == 0) continue;
    v1::MethodStatistics::Outcome& outcome = *report.add_outcomes();
    outcome.set_code(static_cast<int>(code));
    outcome.set_calls(calls);
  }
  report.set_calls(SumOf(meters, &Meter::calls));
  ReportHistogram(meters, &Meter::latency, *report.mutable_latency());
}

}  // namespace darpc::internal
