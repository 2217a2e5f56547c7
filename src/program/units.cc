#include "src/program/units.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <limits>
#include <optional>

#include "absl/numeric/int128.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "src/program/printable.h"

namespace darpc::program {
namespace {

constexpr std::array<const char*, 7> kSizeUnits = {"", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
constexpr size_t kMostDecimals = 18;  // With this many, a fraction of an EiB fits in 128 bits.

struct Quantity {
  std::string number;  // Digits and points.
  std::string unit;    // The rest, in lower case.
};

Quantity SplitQuantity(std::string_view text) {
  const absl::string_view whole = absl::StripAsciiWhitespace({text.data(), text.size()});
  const size_t end = std::min(whole.find_first_not_of("0123456789."), whole.size());
  return {.number = std::string(whole.substr(0, end)),
          .unit = absl::AsciiStrToLower(absl::StripAsciiWhitespace(whole.substr(end)))};
}

std::optional<uint64_t> BytesIn(const std::string& unit) {
  if (unit.empty() || unit == "b" || unit == "byte" || unit == "bytes") return 1;
  const std::string rest = unit.substr(1);
  if (!rest.empty() && rest != "i" && rest != "b" && rest != "ib") return std::nullopt;
  for (size_t power = 1; power < kSizeUnits.size(); ++power) {
    if (unit[0] == absl::ascii_tolower(kSizeUnits[power][0])) return uint64_t{1} << (10 * power);
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<uint64_t> ParseSize(std::string_view text) {
  const auto [number, unit] = SplitQuantity(text);
  const std::optional<uint64_t> scale = BytesIn(unit);
  const auto points = static_cast<size_t>(std::ranges::count(number, '.'));
  if (!scale || number.size() == points || points > (*scale == 1 ? 0U : 1U)) {
    return absl::InvalidArgumentError(absl::StrCat(
        Quoted(text), " is not a size; give whole bytes or a unit, as in 4096, 64k or 1.5GiB"));
  }

  const size_t point = std::min(number.find('.'), number.size());
  absl::uint128 numerator = 0;
  absl::uint128 denominator = 1;
  for (const char digit : number.substr(point + points, kMostDecimals)) {
    numerator = numerator * 10 + (digit - '0');
    denominator *= 10;
  }
  uint64_t whole = 0;
  const bool fits = point == 0 || absl::SimpleAtoi(number.substr(0, point), &whole);
  const absl::uint128 bytes = absl::uint128(whole) * *scale + numerator * *scale / denominator;
  if (!fits || bytes > std::numeric_limits<uint64_t>::max()) {
    return absl::InvalidArgumentError(
        absl::StrCat(Quoted(text), " is too large; a size must be less than 16 EiB"));
  }
  return absl::Uint128Low64(bytes);
}

std::string ExactSize(uint64_t bytes) {
  size_t power = 0;
  for (; bytes != 0 && bytes % 1024 == 0; bytes /= 1024) ++power;
  return absl::StrCat(bytes, kSizeUnits[power]);
}

std::string SizeText(uint64_t bytes) {
  constexpr std::array kNames = {"B", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kNames.size(); ++unit) amount /= 1024;
  return absl::StrFormat("%.4g %s", amount, kNames[unit]);
}

absl::StatusOr<absl::Duration> ParseDuration(std::string_view text) {
  auto [number, unit] = SplitQuantity(text);
  if (unit.empty()) unit.push_back('s');
  // clang-format off
  absl::StrReplaceAll({{"hours", "h"}, {"hour", "h"},
                       {"minutes", "m"}, {"minute", "m"}, {"min", "m"},
                       {"seconds", "s"}, {"second", "s"}, {"sec", "s"},
                       {"µs", "us"}, {"h ", "h"}, {"m ", "m"}}, &unit);
  // clang-format on
  absl::Duration duration;
  if (!absl::ParseDuration(number + unit, &duration) || duration < absl::ZeroDuration()) {
    return absl::InvalidArgumentError(absl::StrCat(
        Quoted(text), " is not a duration; give a number and a unit, as in 250ms, 1.5s or 2m"));
  }
  if (duration == absl::InfiniteDuration() && !number.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(Quoted(text), " is too long; for no limit, give inf"));
  }
  return duration;
}

}  // namespace darpc::program
