#include "src/program/histogram.h"

#include <chrono>
#include <cstdint>

#include "gtest/gtest.h"

namespace darpc::program {
namespace {

using std::chrono::nanoseconds;

int64_t ReadBack(int64_t value) {
  Histogram histogram;
  histogram.Add(nanoseconds(value));
  return histogram.Quantile(1).count();
}

TEST(HistogramTest, EmptyGivesZero) { EXPECT_EQ(Histogram().Quantile(0.99).count(), 0); }

TEST(HistogramTest, ShortDurationsAreExact) {
  for (const int64_t value : {0, 1, 255, 256, 511}) EXPECT_EQ(ReadBack(value), value);
}

TEST(HistogramTest, LongDurationsAreWithinTheStatedError) {
  for (int bits = 9; bits < 63; ++bits) {
    const int64_t power = int64_t{1} << bits;
    for (const int64_t value : {power, power + power / 256 - 1, power + (power - 1)}) {
      const int64_t error = value - ReadBack(value);
      EXPECT_TRUE(error >= 0 && error <= value / 250) << value;
    }
  }
}

TEST(HistogramTest, QuantileIsTheValueAtItsRank) {
  Histogram histogram;
  for (int value = 200; value > 0; --value) histogram.Add(nanoseconds(value));
  EXPECT_EQ(histogram.Quantile(0.5).count(), 100);
  EXPECT_EQ(histogram.Quantile(0.99).count(), 198);
  EXPECT_EQ(histogram.Quantile(0.999).count(), 200);
}

}  // namespace
}  // namespace darpc::program
