#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/status/statusor.h"
#include "services/namenode/client/client.h"
#include "services/namenode/common/protocol.h"

namespace namenode {

// The datanode of one of a file's blocks. It has only its id if the reply does not describe it.
Datanode HolderOf(const LocateReply& file, const Block& block);

// The blocks that a datanode says it has. Its methods block.
class Inventory {
 public:
  // Lists them all.
  Inventory(Client client, NamespaceId namespace_id, Datanode datanode);

  const Datanode& datanode() const { return datanode_; }

  // Why the datanode could not be asked. After that it seems to have nothing.
  const absl::Status& status() const { return status_; }

  // Whether it kept its blocks in memory, and its process has ended.
  bool gone() const;

  // The stored bytes of a block that a file has. One that was not listed is asked about again.
  std::optional<uint32_t> Claim(BlockId block);

  // The listed blocks that no file has claimed.
  std::vector<BlockId> Unclaimed() const;

  // Asks the datanode anew.
  std::optional<uint32_t> StoredNow(BlockId block);

 private:
  struct Listed {
    uint32_t bytes = 0;
    bool claimed = false;
  };

  // Notes the page's blocks, and returns it. It is empty after a failure.
  ListBlocksReply ListAfter(uint64_t after);

  const Client client_;
  const NamespaceId namespace_id_;
  const Datanode datanode_;
  absl::Status status_;
  absl::btree_map<BlockId, Listed> blocks_;
};

}  // namespace namenode
