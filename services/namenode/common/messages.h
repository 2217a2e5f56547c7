// Converts the small messages of namenode.proto to plain types and to text.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "darpc/namenode/namenode.pb.h"
#include "services/namenode/common/protocol.h"
#include "src/program/printable.h"

namespace namenode {

inline Position FromMessage(const HistoryPosition& message) {
  return {RunId{message.run()}, message.commit()};
}

inline HistoryPosition ToMessage(Position position) {
  HistoryPosition message;
  message.set_run(Raw(position.run));
  message.set_commit(position.commit);
  return message;
}

// Returns text such as "2 blocks (8192 bytes)".
inline std::string ToText(const Amount& amount) {
  return absl::StrCat(amount.blocks(), amount.blocks() == 1 ? " block (" : " blocks (",
                      amount.bytes(), " bytes)");
}

// Returns the datanodes that have a copy of `block`, best first.
inline std::vector<DatanodeId> CopiesOf(const Block& block) {
  std::vector<DatanodeId> copies;
  if (block.datanode_id() != 0) copies.push_back(DatanodeId{block.datanode_id()});
  for (const uint64_t id : block.more_datanode_ids()) copies.push_back(DatanodeId{id});
  return copies;
}

// Returns text such as "1 file" or "2 files".
inline std::string Count(uint64_t number, const std::string& one, const std::string& many) {
  return absl::StrCat(number, " ", number == 1 ? one : many);
}

// A datanode that has diverged is not live either, but it serves its blocks.
inline bool IsDown(const Datanode& datanode) {
  return !datanode.live() && datanode.divergence() == DIVERGENCE_NONE;
}

inline const char* StateName(const Datanode& datanode) {
  if (!datanode.live()) return IsDown(datanode) ? "down" : "diverged";
  if (!datanode.retiring()) return "live";
  return datanode.held_blocks() > 0 ? "retiring" : "retired";
}

inline const char* ClassName(StorageClass storage_class) {
  if (storage_class == STORAGE_CLASS_MEMORY) return "memory";
  return storage_class == STORAGE_CLASS_DISK ? "disk" : "unknown";
}

// Returns a sentence for each kind of block that is in danger.
inline std::vector<std::string> DescribeProblems(const BlockHealth& blocks) {
  std::vector<std::string> problems;
  const auto add = [&problems](uint64_t count, const char* state) {
    if (count > 0) problems.push_back(Count(count, "block is ", "blocks are ") + state);
  };
  add(blocks.lost(), "lost");
  add(blocks.unavailable(), "only on datanodes that are down");
  add(blocks.short_of_copies(), "short of copies");
  return problems;
}

// Returns "the datanode at ADDRESS", for a message.
inline std::string DisplayName(const Datanode& datanode) {
  if (datanode.address().empty()) return "a datanode of unknown address";
  return "the datanode at " + darpc::program::Printable(datanode.address());
}

// The datanode's log and df both say this of a datanode that is in service and has orphans.
inline constexpr char kOrphansAdvice[] =
    "Either a crash or an earlier release left them, or the NameNode's store is an older copy. So "
    "the datanode also holds the space of removed files that were written before the NameNode "
    "started. If the NameNode has the right store, run darpc-fs discard to free it all";

// The errors that two processes both report, and so must word alike.
inline absl::Status LeaseEndedError() {
  return absl::AbortedError(
      "the lease has ended: it expired, or its connection, its file or the NameNode went away");
}
inline absl::Status BadReplicasError(int64_t replicas) {
  return absl::InvalidArgumentError(
      absl::StrCat("a file has 1 to ", kMaxReplicas, " replicas, not ", replicas));
}

inline absl::Status NotLeadingError() {
  return absl::UnavailableError("this NameNode no longer leads");
}

inline absl::Status WrongNamespaceError(NamespaceId of_blocks, NamespaceId served) {
  return absl::FailedPreconditionError(
      absl::StrFormat("the datanode has blocks of namespace %016x, but this NameNode serves %016x",
                      Raw(of_blocks), Raw(served)));
}

}  // namespace namenode
