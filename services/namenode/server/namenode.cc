#include "services/namenode/server/namenode.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "services/namenode/server/leader.h"
#include "services/namenode/server/store/rocks_database.h"

namespace namenode {
namespace {

constexpr std::chrono::milliseconds kIdlePause(50);
constexpr std::chrono::milliseconds kPauseAfterError(500);

// Between rounds of chores, this lets calls have the locks.
constexpr std::chrono::microseconds kBusyPause(200);

}  // namespace

uint64_t DefaultNamespaceSize() {
  constexpr uint64_t kAllowance = uint64_t{384} << 20;
  const uint64_t limit = darpc::MemoryLimit();
  return std::max((limit - std::min(limit, kAllowance)) / 2, limit / 8);
}

absl::StatusOr<std::unique_ptr<NameNode>> NameNode::Open(NameNodeOptions options) {
  std::unique_ptr<NameNode> namenode(new NameNode(std::move(options)));
  if (absl::Status started = namenode->Start(); !started.ok()) return started;
  namenode->thread_ = std::thread(&NameNode::Run, namenode.get());
  return namenode;
}

NameNode::~NameNode() { StopChores(); }

void NameNode::StopChores() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

absl::Status NameNode::Start() {
  if (!options_.store_url.empty()) {
    absl::StatusOr<postgres::Url> url = postgres::Url::Parse(options_.store_url);
    if (!url.ok()) return url.status();
    election_.emplace(*std::move(url), postgres::ElectionOptions{.name = options_.name,
                                                                 .timeout = options_.leader_timeout,
                                                                 .fenced = options_.fenced});
    return TryToLead();
  }
  absl::StatusOr<std::unique_ptr<Database>> database = nullptr;
  if (!options_.data_dir.empty()) database = OpenRocksDatabase(options_.data_dir, options_.env);
  if (!database.ok()) return database.status();
  absl::StatusOr<std::shared_ptr<Leader>> leader = Leader::Open(options_, *std::move(database));
  if (!leader.ok()) return leader.status();
  Lead(*std::move(leader));
  return absl::OkStatus();
}

void NameNode::Run() {
  for (std::chrono::microseconds pause = kIdlePause; Pause(pause);) {
    pause = kIdlePause;
    if (leader_ == nullptr) {
      if (const absl::Status tried = TryToLead(); !tried.ok()) {
        StandBy(std::string(tried.message()));
        pause = kPauseAfterError;
      }
    } else if (!leader_->IsCurrent()) {
      StepDown();
    } else {
      if (leader_->RunChores()) pause = kBusyPause;
      CheckHealth();
    }
  }
}

absl::Status NameNode::TryToLead() {
  absl::StatusOr<std::optional<postgres::Election::Victory>> outcome = election_->TryToLead();
  if (!outcome.ok()) return outcome.status();
  if (!outcome->has_value()) {
    StandBy("the leader is " + election_->leader());
    return absl::OkStatus();
  }
  auto& [database, term, complete_run] = **outcome;
  StandBy("it is loading the namespace, to take over");
  absl::StatusOr<std::shared_ptr<Leader>> leader =
      Leader::Open(options_, std::move(database), complete_run);
  if (!leader.ok()) return leader.status();
  term_ = term;
  term_->set_run((*leader)->run());
  Lead(*std::move(leader));
  options_.log(darpc::LogLevel::kInfo, "this NameNode leads");
  return absl::OkStatus();
}

void NameNode::Lead(std::shared_ptr<Leader> leader) {
  leader_ = std::move(leader);
  why_standing_by_.clear();
  admission_.Lead(leader_);
  CheckHealth();
}

// The Leader is destroyed here, since that would block a server's core.
void NameNode::StepDown() {
  const std::string why = absl::StrCat("it no longer leads: ", term_->why_ended().message());
  options_.log(darpc::LogLevel::kWarning, why);
  why_standing_by_ = why;
  StandBy(why);
  while (leader_.use_count() > 1 && Pause(kBusyPause)) {
  }
  leader_.reset();
}

void NameNode::StandBy(const std::string& why) {
  const absl::Status status = absl::UnavailableError("this NameNode stands by: " + why);
  if (std::exchange(why_standing_by_, why) != why)
    options_.log(darpc::LogLevel::kInfo, std::string(status.message()));
  admission_.StandBy(status);
  health_.OnStandingBy(status);
  const MutexLock lock(mutex_);
  usage_.reset();
}

void NameNode::CheckHealth() {
  const bool has_settled = leader_->datanodes().HasSettled();
  Usage usage = leader_->GetUsage();
  const absl::Status failure = leader_->committer().failure();
  if (!leader_->IsCurrent()) return;
  health_.OnLeading(usage, failure, has_settled);
  const MutexLock lock(mutex_);
  usage_ = std::move(usage);
}

std::optional<Usage> NameNode::usage() {
  const MutexLock lock(mutex_);
  return usage_;
}

bool NameNode::Pause(std::chrono::microseconds duration) {
  MutexLock lock(mutex_);
  return !wake_.wait_for(mutex_, duration,
                         [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return stopping_; });
}

}  // namespace namenode
