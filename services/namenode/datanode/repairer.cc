#include "services/namenode/datanode/repairer.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "services/namenode/common/checksums.h"
#include "services/namenode/common/messages.h"
#include "services/namenode/datanode/pacing.h"

namespace namenode {
namespace {

// Several repairs run at once, so that their fetches and syncs overlap.
constexpr int kRepairThreads = 4;

constexpr absl::Duration kResultTimeout = absl::Seconds(10);
constexpr std::chrono::milliseconds kResultRetryPause(250);
constexpr std::chrono::seconds kFailureLogInterval(10);

// Returns DATA_LOSS unless the bytes are those that the block's writer stored.
absl::Status CheckStored(const absl::StatusOr<darpc::Buffer>& stored, const Block& block) {
  if (!stored.ok()) return stored.status();
  const bool is_good = stored->size() == StoredBytes(block.length()) &&
                       Checksum(stored->bytes().subspan(block.length())) == block.checksum() &&
                       MatchesItsTable(stored->bytes());
  return is_good ? absl::OkStatus() : absl::DataLossError("it fails its checksums");
}

// Any other error says nothing about the copy.
bool ShowsBadCopy(const absl::Status& error) {
  return absl::IsDataLoss(error) || absl::IsNotFound(error);
}

}  // namespace

Repairer::Repairer(const DataNodeOptions& options, BlockStore& store,
                   const darpc::Channel& namenode)
    : options_(options), store_(store), registry_(namenode), fetcher_(options.channel) {
  workers_.reserve(kRepairThreads);
  for (int i = 0; i < kRepairThreads; ++i) workers_.emplace_back([this] { Work(); });
}

Repairer::~Repairer() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  CancelAll();
  for (std::thread& worker : workers_) worker.join();
}

// The NameNode sends a block again only if it has given up on the earlier repair.
void Repairer::Add(NamespaceId namespace_id, const Repair& repair) {
  CancelIf([&repair](const Job& job) { return job.repair.block().id() == repair.block().id(); });
  const MutexLock lock(mutex_);
  jobs_.push_back({namespace_id, repair});
  changed_.notify_all();
}

void Repairer::Cancel(std::span<const BlockId> blocks) {
  if (blocks.empty()) return;
  CancelIf([blocks](const Job& job) { return std::ranges::count(blocks, job.block()) > 0; });
}

void Repairer::CancelAll() {
  CancelIf([](const Job& /*job*/) { return true; });
  fetcher_.Disconnect();
}

void Repairer::CancelIf(absl::FunctionRef<bool(const Job& job)> test) {
  const MutexLock lock(mutex_);
  jobs_.remove_if([&](const Job& job) { return job.state == Job::State::kWaiting && test(job); });
  changed_.wait(mutex_, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    bool is_storing = false;
    for (Job& job : jobs_) {
      if (!test(job)) continue;
      is_storing |= job.state == Job::State::kStoring;
      if (job.state == Job::State::kRunning) job.state = Job::State::kCancelled;
    }
    return !is_storing;
  });
  changed_.notify_all();
}

void Repairer::Work() {
  MutexLock lock(mutex_);
  while (!stopping_) {
    const auto job = std::ranges::find(jobs_, Job::State::kWaiting, &Job::state);
    if (job == jobs_.end()) {
      changed_.wait(mutex_);
      continue;
    }
    job->state = Job::State::kRunning;
    const auto start = std::max(next_start_, std::chrono::steady_clock::now());
    next_start_ = start + TimeAtRate(job->repair.block().length(), options_.repair_rate);
    lock.Unlock();
    if (WaitUntil(*job, start)) Run(*job);
    lock.Lock();
    jobs_.erase(job);
    changed_.notify_all();
  }
}

void Repairer::Run(Job& job) {
  RepairResult result;
  result.set_id(job.repair.id());
  result.set_block_id(Raw(job.block()));
  if (const absl::Status repaired = RepairBlock(job, result); !repaired.ok()) {
    result.set_failure(darpc::Printable(repaired.ToString()));
    const auto now = std::chrono::steady_clock::now();
    const MutexLock lock(mutex_);
    if (job.state != Job::State::kCancelled && now >= quiet_until_) {
      quiet_until_ = now + kFailureLogInterval;
      options_.log(darpc::LogLevel::kWarning,
                   absl::StrCat("cannot repair block ", Raw(job.block()), ": ", result.failure()));
    }
  }

  // The NameNode waits for the result for as long as this registration lasts.
  auto when = std::chrono::steady_clock::now();
  while (WaitUntil(job, when) &&
         !registry_.ReportRepair(result, {.timeout = kResultTimeout}).Get().ok()) {
    when = std::chrono::steady_clock::now() + kResultRetryPause;
  }
}

absl::Status Repairer::RepairBlock(Job& job, RepairResult& result) {
  const Block& block = job.repair.block();
  if (block.length() == 0 || block.length() > kMaxBlockLength) {
    return absl::InvalidArgumentError("the NameNode gave it an impossible length");
  }
  absl::Status own = CheckStored(store_.Load(job.block()), block);
  if (own.ok()) store_.SetBad(job.block(), false);
  if (!ShowsBadCopy(own)) return own;

  result.set_copy_is_bad(true);
  if (absl::IsDataLoss(own)) store_.SetBad(job.block(), true);
  if (job.repair.sources().empty()) return own;
  const absl::StatusOr<darpc::Buffer> stored = FetchGoodCopy(job, result);
  return stored.ok() ? StoreUnlessCancelled(job, *stored) : stored.status();
}

absl::StatusOr<darpc::Buffer> Repairer::FetchGoodCopy(const Job& job, RepairResult& result) {
  const Block& block = job.repair.block();
  absl::Status failure = absl::CancelledError("the repair was cancelled");
  for (const Datanode& source : job.repair.sources()) {
    if (!WaitUntil(job, {})) break;
    BlockName name;
    name.set_namespace_id(Raw(job.namespace_id));
    name.set_datanode_id(source.id());
    name.set_block_id(block.id());
    absl::StatusOr<darpc::Buffer> stored =
        fetcher_.Fetch(source, name, StoredBytes(block.length()));
    const absl::Status checked = CheckStored(stored, block);
    if (checked.ok()) return stored;
    if (ShowsBadCopy(checked)) result.add_bad_sources(source.id());
    failure = {checked.code(), absl::StrCat("from ", DisplayName(source), ": ", checked.message())};
  }
  return failure;
}

absl::Status Repairer::StoreUnlessCancelled(Job& job, const darpc::Buffer& stored) {
  MutexLock lock(mutex_);
  if (job.state == Job::State::kCancelled) return absl::CancelledError("the repair was cancelled");
  job.state = Job::State::kStoring;
  lock.Unlock();
  absl::Status installed = store_.Install(job.block(), stored);
  if (installed.ok()) store_.SetBad(job.block(), false);
  lock.Lock();
  job.state = Job::State::kRunning;
  changed_.notify_all();
  return installed;
}

bool Repairer::WaitUntil(const Job& job, std::chrono::steady_clock::time_point when) {
  const MutexLock lock(mutex_);
  return !changed_.wait_until(mutex_, when, [&job] { return job.state == Job::State::kCancelled; });
}

}  // namespace namenode
