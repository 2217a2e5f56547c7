#include "services/namenode/datanode/scrubber.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "services/namenode/common/checksums.h"
#include "services/namenode/common/identity.h"
#include "services/namenode/datanode/pacing.h"

namespace namenode {
namespace {

constexpr absl::Duration kLongestScrubPause = absl::Seconds(1);

}  // namespace

Scrubber::~Scrubber() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

// It starts at a random block, or a datanode that is often restarted would never check its last.
void Scrubber::Run() {
  uint64_t to_skip = RandomId<uint64_t>() % std::max<size_t>(store_.block_count(), 1);
  for (BlockId after = BlockId::kNone;;) {
    const std::vector<StoredBlock> page = store_.BlocksAfter(after);
    if (page.empty() && after == BlockId::kNone && !Pause(kLongestScrubPause)) return;
    after = page.empty() ? BlockId::kNone : page.back().id;
    for (const StoredBlock& block : page) {
      if (to_skip > 0) {
        --to_skip;
        continue;
      }
      if (!AwaitTurnOf(block)) return;
      Check(block.id);
    }
  }
}

// The blocks share the interval evenly, and their number may change during a long wait.
bool Scrubber::AwaitTurnOf(StoredBlock block) {
  const absl::Duration at_rate = absl::FromChrono(TimeAtRate(block.bytes, options_.repair_rate));
  for (absl::Duration waited;;) {
    const auto blocks = static_cast<int64_t>(std::max<size_t>(store_.block_count(), 1));
    const absl::Duration left = std::max(options_.scrub_interval / blocks, at_rate) - waited;
    if (left <= kLongestScrubPause) return Pause(left);
    if (!Pause(kLongestScrubPause)) return false;
    waited += kLongestScrubPause;
  }
}

bool Scrubber::Pause(absl::Duration duration) {
  const MutexLock lock(mutex_);
  return !wake_.wait_for(mutex_, absl::ToChronoNanoseconds(duration),
                         [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return stopping_; });
}

// The store itself marks a block whose file is missing.
void Scrubber::Check(BlockId id) {
  const absl::StatusOr<darpc::Buffer> stored = store_.Load(id);
  if (stored.ok() ? MatchesItsTable(stored->bytes()) : !absl::IsDataLoss(stored.status())) return;
  store_.SetBad(id, true);
  options_.log(darpc::LogLevel::kError,
               absl::StrCat("the scrub has found that block ", Raw(id), " is damaged: ",
                            stored.ok() ? "it fails its checksums" : stored.status().message()));
}

}  // namespace namenode
