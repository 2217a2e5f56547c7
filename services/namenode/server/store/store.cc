#include "services/namenode/server/store/store.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "services/namenode/common/identity.h"
#include "services/namenode/server/store/loader.h"

namespace namenode {

absl::StatusOr<ClusterRecords> Store::Open(Tree& tree, RunId complete_run) {
  ClusterRecords cluster;
  absl::Status status = Load(tree, cluster);
  if (status.ok()) {
    if (header_.format != kStoreFormat) StageMigration(cluster);
    StageNewRun(complete_run);

    // The commit stores a next id that is beyond every id this run can issue before its next
    // commit.
    status = Commit();
  }
  if (!status.ok()) return CannotOpen(database_->name(), status);
  return cluster;
}

absl::Status Store::Load(Tree& tree, ClusterRecords& cluster) {
  absl::StatusOr<StoreHeader> header = StoreHeader::Read(*database_);
  if (!header.ok()) return header.status();
  header_ = *std::move(header);
  const absl::StatusOr<std::unique_ptr<Database::Cursor>> records = database_->Snapshot();
  if (!records.ok()) return records.status();

  stored::Header& fields = header_.fields;
  if (header_.format == 0) {
    fields.set_namespace_id(Raw(RandomId<NamespaceId>()));
    fields.set_nodes(tree.directories());
    fields.set_created_ns(tree.root().modified_ns);
    return (*records)->ReadAll([](std::string_view /*key*/, std::string_view /*value*/) {
      return absl::DataLossError("it has records, but no format");
    });
  }
  ids_.StartAt(fields.next_id());
  tree.root().modified_ns = fields.created_ns();
  Loader loader(tree, history_, cluster);
  const absl::Status read = (*records)->ReadAll(
      [&](std::string_view key, std::string_view value) { return loader.Add(key, value); });
  return read.ok() ? loader.Finish(fields.nodes()) : read;
}

// The whole migration is in one commit, so a crash leaves either the old format or the new.
void Store::StageMigration(const ClusterRecords& cluster) {
  if (header_.format == 1) header_.fields.set_format1_next_id(header_.fields.next_id());
  for (const auto& [id, block] : cluster.blocks) {
    if (block->offset == 0) batch_.push_back(PutNode(*block->file));
  }
  Stage(cluster);
  batch_.push_back({std::string(kFormatKey), absl::StrCat(kStoreFormat)});
}

void Store::StageNewRun(RunId complete_run) {
  const uint64_t first_commit = header_.fields.commits() + 1;
  stored::Run run;
  run.set_previous_is_complete(complete_run != RunId::kNone &&
                               complete_run == history_.position().run);
  history_.RestoreFormat1(BlockId{header_.fields.format1_next_id()});
  if (const auto forgotten = history_.BeginRun(first_commit, run.previous_is_complete())) {
    batch_.push_back({EncodeKey(kRunPrefix, *forgotten)});
  }
  run.set_id(Raw(history_.position().run));
  batch_.push_back({EncodeKey(kRunPrefix, first_commit), run.SerializeAsString()});
}

void Store::Stage(const Transaction& transaction) {
  transaction.ForEachChange(
      [this](NodeId parent, std::string_view name) { batch_.push_back({NodeKey(parent, name)}); },
      [this](const Node& node) { batch_.push_back(PutNode(node)); });
  header_.fields.set_nodes(transaction.tree().files() + transaction.tree().directories());
}

void Store::Stage(const ClusterRecords& changes) {
  for (const auto& [id, datanode] : changes.datanodes) {
    if (datanode && datanode->storage_class() == STORAGE_CLASS_DISK)
      header_.fields.set_has_had_disk(true);
  }
  AppendChanges(changes, batch_);
}

absl::Status Store::Commit() {
  stored::Header& fields = header_.fields;
  fields.set_commits(fields.commits() + 1);
  fields.set_next_id(ids_.NextIdAfterRestart());
  batch_.push_back({std::string(kHeaderKey), fields.SerializeAsString()});
  absl::Status status = database_->Commit(std::exchange(batch_, {}), fields.commits());
  if (status.ok()) history_.Advance(fields.commits());
  return status;
}

}  // namespace namenode
