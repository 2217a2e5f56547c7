// What counts a core's load and a method's calls.

#include "darpc/statistics.h"
#include "gtest/gtest.h"
#include "src/loop/load_meter.h"
#include "src/server/method_meter.h"

namespace darpc::internal {
namespace {

void RunStretch(LoadMeter& meter, int busy, int empty, Duration length) {
  for (int i = 0; i < busy + empty; ++i) meter.CountRound(i < busy);
  meter.EndInterval(length);
}

TEST(LoadMeterTest, EmptyRoundsAreNotWorkEvenWhenOneOfThemIsHeldUp) {
  LoadMeter meter;
  for (int i = 0; i < 20; ++i) RunStretch(meter, 0, 32, Duration(32 * 50));
  EXPECT_EQ(meter.busy_ns(), 0);
  RunStretch(meter, 2, 30, Duration(1000 + 30 * 50));
  EXPECT_EQ(meter.busy_ns(), 1000);

  RunStretch(meter, 0, 32, std::chrono::milliseconds(5));
  RunStretch(meter, 2, 30, Duration(10'000 + 30 * 50));
  EXPECT_NEAR(meter.busy_ns(), 11'000, 700);
}

TEST(MethodMeterTest, EachTimeIsBelowItsBucketsBoundAndNotBelowThePrevious) {
  for (uint64_t ns = 1; ns < uint64_t{1} << 40; ns += 1 + ns / 50) {
    const size_t bucket = TimeHistogram::BucketOf(ns);
    ASSERT_LT(ns, TimeHistogram::BoundOf(bucket));
    ASSERT_GE(ns, TimeHistogram::BoundOf(bucket - 1));
    ASSERT_LE(TimeHistogram::BoundOf(bucket), ns + ns / 4 + 1);
  }
  EXPECT_EQ(TimeHistogram::BucketOf(UINT64_MAX), TimeHistogram::kBuckets - 1);
}

// Calls that each take `each`, one straight after the other.
void RunCalls(MethodMeter& meter, TimePoint& now, int calls, Duration each) {
  for (int i = 0; i < calls; ++i, now += each) {
    if (meter.CountCall(now)) meter.EndSample(meter.StartSample(now, now), now + each);
  }
}

TEST(MethodMeterTest, RareCallsAreAllTimedAndFrequentOnesStandForTheRest) {
  MethodMeter meter;
  TimePoint now(std::chrono::hours(1));
  RunCalls(meter, now, 1000, std::chrono::milliseconds(1));
  EXPECT_EQ(meter.latency().samples(), 1000);

  RunCalls(meter, now, 1'000'000, Duration(100));
  EXPECT_EQ(meter.calls(), 1'001'000);
  EXPECT_LT(meter.latency().samples(), 1000 + 1'000'000 / 250);
  EXPECT_NEAR(meter.latency().bucket(TimeHistogram::BucketOf(100)), 1'000'000, 255);

  now += std::chrono::seconds(1);
  RunCalls(meter, now, 10, std::chrono::milliseconds(20));
  EXPECT_EQ(meter.latency().bucket(TimeHistogram::BucketOf(20'000'000)), 10);
  EXPECT_EQ(meter.latency().bucket(TimeHistogram::BucketOf(100)), 1'000'000);
}

TEST(QuantileTest, IsTheBoundOfTheBucketThatHoldsTheRank) {
  v1::Histogram histogram;
  EXPECT_EQ(Quantile(histogram, 0.5), absl::ZeroDuration());
  for (const auto& [below_ns, calls] : {std::pair(8, 90), {64, 9}, {1024, 1}}) {
    v1::Histogram::Bucket& bucket = *histogram.add_buckets();
    bucket.set_below_ns(below_ns);
    bucket.set_calls(calls);
  }
  EXPECT_EQ(Quantile(histogram, 0.5), absl::Nanoseconds(8));
  EXPECT_EQ(Quantile(histogram, 0.95), absl::Nanoseconds(64));
  EXPECT_EQ(Quantile(histogram, 1), absl::Nanoseconds(1024));
}

}  // namespace
}  // namespace darpc::internal
