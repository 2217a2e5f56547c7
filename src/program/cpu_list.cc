#include "src/program/cpu_list.h"

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "src/program/printable.h"

namespace darpc::program {
namespace {

std::optional<int> ParseCore(absl::string_view text) {
  const char* const last = text.data() + text.size();
  int core = 0;
  const auto [end, error] = std::from_chars(text.data(), last, core);
  if (error != std::errc() || end != last || core < 0 || core >= CPU_SETSIZE) return std::nullopt;
  return core;
}

}  // namespace

absl::StatusOr<std::vector<int>> ParseCores(const std::string& list) {
  std::vector<int> cores;
  for (const absl::string_view range : absl::StrSplit(list, ',')) {
    const size_t dash = range.find('-');
    const std::optional<int> first = ParseCore(range.substr(0, dash));
    const std::optional<int> last =
        dash == absl::string_view::npos ? first : ParseCore(range.substr(dash + 1));
    if (!first || !last || *first > *last) {
      return absl::InvalidArgumentError(
          absl::StrCat(Quoted(list), " is not a list of cores; give numbers from 0 to ",
                       CPU_SETSIZE - 1, " and rising ranges, such as 0,2-3"));
    }
    for (int core = *first; core <= *last; ++core) {
      if (std::ranges::find(cores, core) != cores.end()) {
        return absl::InvalidArgumentError(
            absl::StrCat(Quoted(list), " names core ", core, " twice; name each core once"));
      }
      cores.push_back(core);
    }
  }
  return cores;
}

}  // namespace darpc::program
