#include "services/namenode/server/health_monitor.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "services/namenode/common/messages.h"

namespace namenode {
namespace {

// While the counts of blocks keep changing, they are logged this often.
constexpr std::chrono::seconds kBlockLogInterval(10);

absl::Status ErrorIf(bool is_error, const std::vector<std::string>& problems) {
  if (!is_error) return absl::OkStatus();
  return absl::UnavailableError(absl::StrJoin(problems, ", ") + "; see darpc-fs df");
}

}  // namespace

void HealthMonitor::OnLeading(const Usage& usage, const absl::Status& store_failure,
                              bool has_settled) {
  if (!store_failure.ok() && !std::exchange(has_logged_failure_, true)) {
    options_.log(darpc::LogLevel::kError, std::string(store_failure.message()));
  }
  const BlockHealth& blocks = usage.block_health();
  std::vector<std::string> problems = DescribeProblems(blocks);
  if (has_settled) {
    LogDatanodes(usage);
    LogBlocks(problems);
  }
  uint64_t down = 0;
  uint64_t diverged = 0;
  uint64_t with_orphans = 0;
  for (const Datanode& datanode : usage.datanodes()) {
    if (!datanode.live()) ++(IsDown(datanode) ? down : diverged);
    if (datanode.live() && datanode.has_discardable()) ++with_orphans;
  }
  if (down > 0) problems.push_back(Count(down, "datanode is down", "datanodes are down"));
  if (diverged > 0)
    problems.push_back(Count(diverged, "datanode has diverged", "datanodes have diverged"));
  if (with_orphans > 0)
    problems.push_back(Count(with_orphans, "datanode has orphans", "datanodes have orphans"));

  NameNodeHealth health = {store_failure, ErrorIf(!problems.empty(), problems)};
  health.server.Update(ErrorIf(blocks.lost() + blocks.unavailable() > 0, problems));
  Publish(health);
}

void HealthMonitor::OnStandingBy(const absl::Status& why) {
  down_.clear();
  block_problems_.clear();
  Publish({why});
}

void HealthMonitor::Publish(const NameNodeHealth& health) {
  if (std::exchange(published_, health) != health) options_.on_health(health);
}

void HealthMonitor::LogDatanodes(const Usage& usage) {
  const std::set<DatanodeId> were_down = std::exchange(down_, {});
  for (const Datanode& datanode : usage.datanodes()) {
    const DatanodeId id{datanode.id()};
    if (IsDown(datanode)) down_.insert(id);
    if (IsDown(datanode) == were_down.contains(id)) continue;
    if (!IsDown(datanode)) {
      options_.log(darpc::LogLevel::kInfo, DisplayName(datanode) + " is back");
      continue;
    }
    options_.log(darpc::LogLevel::kWarning,
                 absl::StrCat(DisplayName(datanode), " is down, with ",
                              Count(datanode.held_blocks(), "block", "blocks"),
                              "; repairs begin once it has been down for ",
                              absl::FormatDuration(absl::FromChrono(options_.repair_after)),
                              ", or after darpc-fs forget"));
  }
}

void HealthMonitor::LogBlocks(std::vector<std::string> problems) {
  const auto now = std::chrono::steady_clock::now();
  if (problems == block_problems_ || (!problems.empty() && now < quiet_until_)) return;
  if (problems.empty()) {
    options_.log(darpc::LogLevel::kInfo, "every block has its copies again");
  } else {
    options_.log(darpc::LogLevel::kWarning, absl::StrJoin(problems, ", ") + "; see darpc-fs fsck");
    quiet_until_ = now + kBlockLogInterval;
  }
  block_problems_ = std::move(problems);
}

}  // namespace namenode
