// The command fsck.

#include <deque>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "services/namenode/cli/commands.h"
#include "services/namenode/cli/copy.h"
#include "services/namenode/cli/format.h"
#include "services/namenode/cli/fsck_report.h"
#include "services/namenode/cli/inventory.h"
#include "services/namenode/cli/job_queue.h"
#include "services/namenode/cli/walk.h"

namespace namenode::commands {
namespace {

constexpr size_t kLocatesInFlight = 32;

// Whether a node has been removed, or replaced by one of the other type, since it was listed.
bool HasGone(const absl::Status& status) {
  return absl::IsNotFound(status) || absl::IsFailedPrecondition(status);
}

// Compares the namespace with the datanodes, on the main thread.
//
// The cluster may change meanwhile, so the order of the queries matters. A block is stored before a
// file has it, and the NameNode releases it before its datanode deletes it. So a block is lost if a
// file had it, then its datanode lacked it, and then the NameNode still held it. It is an orphan if
// it was stored both before and after the NameNode did not know it.
class Checker {
 public:
  // With `readers`, it also reads each file.
  Checker(Session& session, NamespaceId namespace_id, JobQueue* readers)
      : session_(session), namespace_id_(namespace_id), readers_(readers), report_(session) {}

  void Run(const Usage& usage) {
    session_.progress().Start("verified");
    for (const Datanode& datanode : usage.datanodes()) InventoryOf(datanode);
    CheckDirectory("/");
    while (!located_.empty()) CheckOldestFile();
    if (readers_ != nullptr) readers_->Finish();
    for (auto& [id, inventory] : inventories_) CheckDatanode(inventory);
    if (!session_.stopped()) session_.Check(CheckSameNamespace());
    session_.progress().Stop();
    session_.Check(report_.Finish(blocks_));
  }

 private:
  Inventory& InventoryOf(const Datanode& datanode) {
    const DatanodeId id{datanode.id()};
    return inventories_.try_emplace(id, session_.client(), namespace_id_, datanode).first->second;
  }

  void CheckDirectory(const std::string& directory) {
    const absl::Status listed = ForEachEntry(session_, directory, [&](const Entry& entry) {
      const std::string path = JoinPath(directory, entry.name());
      if (IsDirectory(entry.attributes())) return CheckDirectory(path);
      ++session_.progress().files;
      if (entry.attributes().size() == 0) return;
      if (located_.size() == kLocatesInFlight) CheckOldestFile();
      located_.emplace_back(path, session_.client().Locate(path));
    });
    if (!HasGone(listed)) session_.Check(listed);
  }

  void CheckOldestFile() {
    auto [path, future] = std::move(located_.front());
    located_.pop_front();
    const absl::StatusOr<LocateReply> file = future.Get();
    if (HasGone(file.status()) || !session_.Check(file.status())) return;
    bool whole = true;
    const Datanode* unreachable = nullptr;
    for (const Block& block : file->blocks()) {
      Inventory& inventory = InventoryOf(DatanodeOf(*file, block));
      const std::optional<uint32_t> stored = inventory.MarkReferenced(BlockId{block.id()});
      ++blocks_;
      if (stored == StoredBytes(block.length())) continue;
      whole = false;
      if (inventory.status().ok() || inventory.gone()) {
        ReportIfHeld(path, block, inventory, stored);
      } else {
        unreachable = &inventory.datanode();
      }
    }
    if (unreachable != nullptr) {
      const std::string why = "the datanode " + DatanodeName(*unreachable) + " is out of reach";
      report_.Add({Finding::kUnchecked, why, path});
    }
    if (whole && readers_ != nullptr) Verify(path, file->attributes().size());
  }

  void ReportIfHeld(const std::string& path, const Block& block, const Inventory& inventory,
                    std::optional<uint32_t> stored) {
    const BlockId id{block.id()};
    if (StateOf(inventory, id) != BLOCK_STATE_HELD) return;
    std::string why = "the datanode does not have it";
    if (inventory.gone()) why = "it was in the memory of a datanode that has ended";
    if (stored)
      why = absl::StrCat("it takes ", *stored, " bytes, not ", StoredBytes(block.length()));
    report_.Add(
        {stored ? Finding::kWrongSize : Finding::kLost, why, path, id, &inventory.datanode()});
  }

  void Verify(const std::string& path, uint64_t size) {
    const auto read = [this, path] {
      return Download(session_, path, [](std::string_view /*piece*/) { return absl::OkStatus(); });
    };
    readers_->Add(size, read, [this, path](const absl::Status& outcome) {
      if (outcome.ok() || HasGone(outcome)) return;
      report_.Add({absl::IsDataLoss(outcome) ? Finding::kDamaged : Finding::kUnchecked,
                   std::string(outcome.message()), path});
    });
  }

  void CheckDatanode(Inventory& inventory) {
    for (const BlockId block : inventory.Unreferenced()) {
      if (session_.stopped()) break;
      if (StateOf(inventory, block) != BLOCK_STATE_UNKNOWN) continue;
      if (const std::optional<uint32_t> stored = inventory.StoredNow(block)) {
        report_.Add({Finding::kOrphaned, absl::StrCat("no file has its ", *stored, " bytes"), "",
                     block, &inventory.datanode()});
      }
    }
    if (inventory.status().ok() || inventory.gone()) return;
    report_.Add({Finding::kOutOfReach, std::string(inventory.status().message()), "",
                 BlockId::kNone, &inventory.datanode()});
  }

  // Returns nothing if the NameNode does not answer, or no longer knows the datanode.
  std::optional<BlockState> StateOf(const Inventory& inventory, BlockId block) {
    if (session_.stopped()) return std::nullopt;
    FindBlockRequest request;
    request.set_namespace_id(Raw(namespace_id_));
    request.set_datanode_id(inventory.datanode().id());
    request.set_block_id(Raw(block));
    const absl::StatusOr<FindBlockReply> reply =
        namenode_.FindBlock(request, session_.client().call_options()).Get();
    if (!session_.Check(reply.status()) || !reply->has_datanode()) return std::nullopt;
    return reply->state();
  }

  absl::Status CheckSameNamespace() const {
    const absl::StatusOr<PingReply> now =
        namenode_.Ping({}, session_.client().call_options()).Get();
    if (!now.ok() || NamespaceId{now->namespace_id()} == namespace_id_) return now.status();
    return absl::AbortedError("the NameNode came back with another namespace; run fsck again");
  }

  Session& session_;
  const NameNodeRpc::Stub namenode_{session_.client().channel()};
  const NamespaceId namespace_id_;
  JobQueue* const readers_;
  FsckReport report_;
  std::map<DatanodeId, Inventory> inventories_;
  std::deque<std::pair<std::string, darpc::Future<LocateReply>>> located_;
  uint64_t blocks_ = 0;
};

}  // namespace

void Fsck(Session& session, const Flags& flags) {
  const absl::StatusOr<Usage> usage = session.client().GetUsage().Get();
  if (!session.Check(usage.status())) return;
  std::optional<JobQueue> readers;
  if (flags.verify) {
    absl::StatusOr<darpc::WorkerPool> pool = JobQueue::StartPool();
    if (!session.Check(pool.status())) return;
    readers.emplace(*std::move(pool));
  }
  Checker(session, NamespaceId{usage->namespace_id()}, readers ? &*readers : nullptr).Run(*usage);
}

}  // namespace namenode::commands
