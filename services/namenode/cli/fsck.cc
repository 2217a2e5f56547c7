// The command fsck.

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "services/namenode/cli/commands.h"
#include "services/namenode/cli/format.h"
#include "services/namenode/cli/fsck_report.h"
#include "services/namenode/cli/inventory.h"

namespace namenode::commands {
namespace {

constexpr size_t kBlocksBeingVerified = 8;

using FileBlock = ScanBlocksReply::FileBlock;

struct CopyCheck {
  const Datanode* datanode;
  std::optional<Finding::Kind> fault = {};
  std::string why = {};
  darpc::Future<> reading = {};  // It is valid while the copy is being verified.
};

struct BlockCheck {
  FileBlock block;
  std::vector<CopyCheck> copies;
};

// Compares the namespace with the datanodes, on the main thread. It goes by the blocks' ids and not
// by paths, so it misses no file that moves.
//
// The cluster may change meanwhile, so the order of the queries matters. A copy is stored before
// the NameNode counts on it, and the NameNode releases it before its datanode deletes it. So a copy
// is lost if it was listed, then its datanode lacked it, and then it was still listed. It is an
// orphan if it was stored both before and after the NameNode did not know it.
class Checker {
 public:
  Checker(Session& session, NamespaceId namespace_id, bool verify)
      : session_(session), namespace_id_(namespace_id), verify_(verify), report_(session) {}

  void Run(const Usage& usage) {
    session_.progress().Start("verified");
    for (const Datanode& datanode : usage.datanodes()) InventoryOf(datanode);
    session_.Check(CheckAllBlocks());
    while (!pending_.empty()) FinishOldest();
    for (auto& [id, inventory] : inventories_) CheckDatanode(inventory);
    const absl::StatusOr<uint64_t> files = session_.stopped() ? usage.files() : CountFilesAtEnd();
    session_.Check(files.status());
    session_.progress().Stop();
    session_.Check(report_.Finish(files.value_or(usage.files()), blocks_));
  }

 private:
  Inventory& InventoryOf(const Datanode& datanode) {
    const DatanodeId id{datanode.id()};
    return inventories_.try_emplace(id, session_.client(), namespace_id_, datanode).first->second;
  }

  absl::Status CheckAllBlocks() {
    ScanBlocksRequest request;
    do {
      const absl::StatusOr<ScanBlocksReply> page =
          session_.namenode().ScanBlocks(request, session_.client().call_options()).Get();
      if (!page.ok()) return page.status();
      for (const FileBlock& block : page->blocks()) {
        if (pending_.size() == kBlocksBeingVerified) FinishOldest();
        BlockCheck& check = pending_.emplace_back(BlockCheck{block, {}});
        for (const DatanodeId id : CopiesOf(block.block())) {
          check.copies.push_back(BeginCopy(block.block(), DatanodeWithId(page->datanodes(), id)));
        }
        ++blocks_;
      }
      request.set_after(page->last());
    } while (request.after() != 0 && !session_.stopped());
    return absl::OkStatus();
  }

  CopyCheck BeginCopy(const Block& block, const Datanode& datanode) {
    Inventory& inventory = InventoryOf(datanode);
    const std::optional<uint32_t> stored = inventory.MarkReferenced(BlockId{block.id()});
    const uint32_t expected = StoredBytes(block.length());
    CopyCheck copy = {&inventory.datanode()};
    if (stored == expected) {
      if (verify_) copy.reading = session_.client().VerifyCopy(Raw(namespace_id_), block, datanode);
      return copy;
    }
    if (stored) {
      return {copy.datanode, Finding::kWrongSize,
              absl::StrCat("it takes ", *stored, " bytes, not ", expected)};
    }
    if (inventory.gone()) {
      return {copy.datanode, Finding::kLost, "it was in the memory of a datanode that has ended"};
    }
    if (inventory.status().ok())
      return {copy.datanode, Finding::kLost, "the datanode does not have it"};
    return {copy.datanode, Finding::kUnchecked,
            "the datanode " + DatanodeName(datanode) + " is out of reach"};
  }

  // Returns the number of good copies.
  uint32_t FinishCopies(BlockCheck& check) {
    for (CopyCheck& copy : check.copies) {
      if (!copy.reading.valid()) continue;
      const absl::Status read = copy.reading.Get();
      session_.progress().bytes += check.block.block().length();
      if (read.ok()) continue;
      copy.fault = absl::IsNotFound(read) ? Finding::kLost : Finding::kUnchecked;
      if (absl::IsDataLoss(read)) copy.fault = Finding::kDamaged;
      copy.why = std::string(read.message());
    }
    return std::ranges::count_if(check.copies, [](const CopyCheck& copy) { return !copy.fault; });
  }

  void FinishOldest() {
    BlockCheck check = std::move(pending_.front());
    pending_.pop_front();
    const uint32_t good = FinishCopies(check);
    if (good >= check.block.copies_due() && good == check.copies.size()) return;

    // The block may have been removed or moved since it was listed.
    const std::optional<FindBlockReply> now =
        Find(DatanodeId::kNone, BlockId{check.block.block().id()});
    if (!now || !now->in_file()) return;
    std::vector<CopyCheck> earlier = std::exchange(check.copies, {});
    for (const Datanode& datanode : now->copies()) {
      const auto same =
          std::ranges::find(earlier, &InventoryOf(datanode).datanode(), &CopyCheck::datanode);
      check.copies.push_back(same != earlier.end() ? std::move(*same)
                                                   : BeginCopy(check.block.block(), datanode));
    }
    Report(check, FinishCopies(check));
  }

  void Report(const BlockCheck& check, uint32_t good) {
    const FileBlock& block = check.block;
    if (good >= block.copies_due()) return;

    // A copy that is out of reach may be good, so it decides over those that are known to be bad.
    const auto worst = std::ranges::max_element(check.copies, {}, &CopyCheck::fault);
    const bool has_fault = worst != check.copies.end() && worst->fault;
    Finding finding = {has_fault ? *worst->fault : Finding::kLost,
                       has_fault ? worst->why : "its datanodes have been forgotten", block.path(),
                       BlockId{block.block().id()}, has_fault ? worst->datanode : nullptr};
    if (good > 0) {
      finding.kind = Finding::kShortOfCopies;
      finding.why =
          absl::StrCat(has_fault ? finding.why + "; " : "", good, " of its ", block.copies_due(),
                       good == 1 ? " copies is good" : " copies are good");
    }
    if (finding.kind == Finding::kDamaged || finding.kind == Finding::kUnchecked) {
      if (!files_reported_.emplace(finding.kind, block.file_id()).second) return;
      finding = {finding.kind, finding.why, finding.path};
    }
    report_.Add(finding);
  }

  void CheckDatanode(Inventory& inventory) {
    for (const BlockId block : inventory.Unreferenced()) {
      const std::optional<FindBlockReply> found =
          Find(DatanodeId{inventory.datanode().id()}, block);
      if (!found || !found->has_datanode() || found->state() != BLOCK_STATE_UNKNOWN) continue;
      if (const std::optional<uint32_t> stored = inventory.StoredNow(block)) {
        report_.Add({Finding::kOrphaned, absl::StrCat("no file has its ", *stored, " bytes"), "",
                     block, &inventory.datanode()});
      }
    }
    const bool holds_nothing =
        IsDown(inventory.datanode()) && inventory.datanode().held_blocks() == 0;
    if (inventory.status().ok() || inventory.gone() || holds_nothing) return;
    report_.Add({Finding::kOutOfReach, std::string(inventory.status().message()), "",
                 BlockId::kNone, &inventory.datanode()});
  }

  // Returns nothing if the NameNode does not answer.
  std::optional<FindBlockReply> Find(DatanodeId datanode, BlockId block) {
    if (session_.stopped()) return std::nullopt;
    FindBlockRequest request;
    request.set_namespace_id(Raw(namespace_id_));
    request.set_datanode_id(Raw(datanode));
    request.set_block_id(Raw(block));
    absl::StatusOr<FindBlockReply> reply =
        session_.namenode().FindBlock(request, session_.client().call_options()).Get();
    if (!session_.Check(reply.status())) return std::nullopt;
    return *std::move(reply);
  }

  absl::StatusOr<uint64_t> CountFilesAtEnd() const {
    const absl::StatusOr<Usage> now = session_.client().GetUsage().Get();
    if (!now.ok()) return now.status();
    if (NamespaceId{now->namespace_id()} == namespace_id_) return now->files();
    return absl::AbortedError("the NameNode came back with another namespace; run fsck again");
  }

  Session& session_;
  const NamespaceId namespace_id_;
  const bool verify_;
  FsckReport report_;
  std::map<DatanodeId, Inventory> inventories_;
  std::deque<BlockCheck> pending_;
  std::set<std::pair<Finding::Kind, uint64_t>> files_reported_;  // These kinds count files.
  uint64_t blocks_ = 0;
};

}  // namespace

void Fsck(Session& session, const Flags& flags) {
  const absl::StatusOr<Usage> usage = session.client().GetUsage().Get();
  if (!session.Check(usage.status())) return;
  Checker(session, NamespaceId{usage->namespace_id()}, flags.verify).Run(*usage);
}

}  // namespace namenode::commands
