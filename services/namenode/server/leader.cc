#include "services/namenode/server/leader.h"

#include <utility>

#include "absl/time/clock.h"
#include "services/namenode/common/identity.h"

namespace namenode {

absl::StatusOr<std::shared_ptr<Leader>> Leader::Open(const NameNodeOptions& options,
                                                     std::unique_ptr<Database> database,
                                                     RunId complete_run) {
  absl::StatusOr<darpc::WorkerPool> worker = darpc::WorkerPool::Start({.threads = 1});
  if (!worker.ok()) return worker.status();
  std::shared_ptr<Leader> leader(new Leader(options, std::move(database), *std::move(worker)));
  if (absl::Status started = leader->Start(complete_run); !started.ok()) return started;
  return leader;
}

Leader::Leader(const NameNodeOptions& options, std::unique_ptr<Database> database,
               darpc::WorkerPool backup_worker)
    : name_(options.name),
      tree_(absl::GetCurrentTimeNanos(), options.max_namespace_size),
      store_(database != nullptr ? std::make_unique<Store>(std::move(database), ids_, history_)
                                 : nullptr),
      lock_(options.cores),
      datanodes_(history_, {options.clock, options.log, options.repair_after, store_ != nullptr}),
      leases_(datanodes_, ids_, options.clock, options.lease_term),
      readers_(datanodes_, options.clock),
      backups_(store_ != nullptr ? &store_->database() : nullptr, std::move(backup_worker)),
      stats_(tree_, lock_, [this] { return IsCurrent(); }) {}

absl::Status Leader::Start(RunId complete_run) {
  if (store_ == nullptr) {
    history_.BeginRun(/*first_commit=*/0);
    namespace_id_ = RandomId<NamespaceId>();
    datanodes_.Start({}, /*has_had_disk=*/false);
  } else {
    const absl::StatusOr<ClusterRecords> stored = store_->Open(tree_, complete_run);
    if (!stored.ok()) return stored.status();
    namespace_id_ = store_->namespace_id();
    datanodes_.Start(*stored, store_->has_had_disk());
  }
  committer_.emplace(tree_, lock_, ids_, store_.get(), datanodes_, [this](const Node& file) {
    leases_.OnRemoved(file);
    readers_.OnRemoved(file);
  });
  return absl::OkStatus();
}

void Leader::RemovePeer(ClientId peer) {
  leases_.RemoveClient(peer);
  readers_.RemoveClient(peer);
  backups_.RemoveClient(peer);
  datanodes_.Disconnect(peer);
}

Usage Leader::GetUsage() {
  Usage usage;
  usage.set_namespace_id(Raw(namespace_id_));
  usage.set_leader(name_);
  datanodes_.DescribeAll(usage);
  const auto lock = lock_.Read();
  usage.set_files(tree_.files());
  usage.set_directories(tree_.directories());
  return usage;
}

// Without a store that works, the copies that repairs make would go unrecorded.
bool Leader::RunChores() {
  readers_.EndExpired();
  if (!committer_->failure().ok()) return false;
  const bool has_more = datanodes_.RunRepairRound();
  if (datanodes_.NeedsCommit()) committer_->Flush();
  return has_more;
}

}  // namespace namenode
