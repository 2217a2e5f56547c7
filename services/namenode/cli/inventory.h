#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/status/statusor.h"
#include "darpc/namenode/client.h"
#include "services/namenode/common/protocol.h"

namespace namenode {

// Only the id is set in the result if the list lacks the datanode.
Datanode DatanodeWithId(const google::protobuf::RepeatedPtrField<Datanode>& datanodes,
                        DatanodeId id);

// Whether `name` is the datanode's id or address, with or without its scheme.
bool AnswersTo(const Datanode& datanode, const std::string& name);
absl::Status NoSuchDatanodeError(const std::string& name);

// Counts the hosts on which a file of this class should have copies.
uint32_t CountHosts(const Usage& usage, StorageClass storage_class);

// The blocks that a datanode says it has. fsck's Checker owns it, and calls it on the main thread.
// Its methods block.
class Inventory {
 public:
  // Lists all of the datanode's blocks.
  Inventory(Client client, NamespaceId namespace_id, Datanode datanode);

  const Datanode& datanode() const { return datanode_; }

  // Returns the first error from the datanode. After an error, no further block is found.
  const absl::Status& status() const { return status_; }

  // Whether this was a memory datanode whose process has exited.
  bool gone() const;

  // Records that a file has the block, and returns its stored size. If the block was not listed,
  // the datanode is asked again.
  std::optional<uint32_t> MarkReferenced(BlockId block);

  // Returns the listed blocks that no file has.
  std::vector<BlockId> Unreferenced() const;

  // Asks the datanode for the block's current size.
  std::optional<uint32_t> StoredNow(BlockId block);

 private:
  struct Listed {
    uint32_t bytes = 0;
    bool referenced = false;
  };

  // Fetches one page and records its blocks. The page is empty after a failure.
  ListBlocksReply ListAfter(uint64_t after);

  const Client client_;
  const NamespaceId namespace_id_;
  const Datanode datanode_;
  absl::Status status_;
  absl::btree_map<BlockId, Listed> blocks_;
};

}  // namespace namenode
