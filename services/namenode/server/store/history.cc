#include "services/namenode/server/store/history.h"

#include <algorithm>
#include <iterator>
#include <random>

namespace namenode {
namespace {

// Run ids lie far above the block ids of format 1, and fit a signed integer with all their blocks.
constexpr uint64_t kLowestRun = uint64_t{1} << 62;
constexpr uint64_t kHighestRun = kLowestRun + kLowestRun / 8 * 7;

// The block ids that are set aside for a run: enough for 10,000 blocks a second for 13 years.
constexpr uint64_t kRangeOfRun = uint64_t{1} << 42;

}  // namespace

void History::RestoreRun(RunId run, uint64_t first_commit, bool previous_is_complete) {
  if (run_ != RunId::kNone) {
    runs_.at(run_).last = first_commit - 1;
    runs_.at(run_).is_complete = previous_is_complete;
  }
  runs_[run] = {first_commit, first_commit};
  run_ = run;
}

std::optional<uint64_t> History::BeginRun(uint64_t first_commit, bool previous_is_complete) {
  std::random_device device;
  std::uniform_int_distribution<uint64_t> random(kLowestRun, kHighestRun);
  uint64_t id = random(device);
  while (RunOf(id) != nullptr || RunOf(id + kRangeOfRun - 1) != nullptr) id = random(device);
  RestoreRun(RunId{id}, first_commit, previous_is_complete);

  if (runs_.size() <= kMaxRuns) return std::nullopt;
  const auto oldest =
      std::ranges::min_element(runs_, {}, [](const auto& run) { return run.second.first; });
  return runs_.extract(oldest).mapped().first;
}

bool History::Contains(Position position) const {
  if (position.run == RunId::kNone) return true;
  if (position.run == run_) return position.commit <= commit_;
  const auto found = runs_.find(position.run);
  return found != runs_.end() && position.commit <= found->second.last;
}

bool History::MayHaveIssued(BlockId block) const {
  return block < format1_end_ || RunOf(Raw(block)) != nullptr;
}

bool History::IssuedByCompleteRun(BlockId block) const {
  const Commits* const run = RunOf(Raw(block));
  return run != nullptr && run->is_complete;
}

const History::Commits* History::RunOf(uint64_t id) const {
  const auto above = runs_.upper_bound(RunId{id});
  if (above == runs_.begin()) return nullptr;
  const auto& [run, commits] = *std::prev(above);
  return id - Raw(run) < kRangeOfRun ? &commits : nullptr;
}

}  // namespace namenode
