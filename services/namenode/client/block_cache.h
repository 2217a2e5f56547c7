#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "services/namenode/client/peer.h"
#include "services/namenode/proto/namenode.pb.h"

namespace namenode::internal {

// A way to one block's bytes.
struct Source {
  std::shared_ptr<const Datanode> datanode;
  absl::StatusOr<std::shared_ptr<Peer>> peer;
  std::shared_ptr<const Peer::Claim> claim = {};  // For a memory block.

  // The first read adds these.
  std::optional<darpc::Region> region = {};  // For a memory block.
  darpc::Buffer table = {};                  // It has passed the NameNode's checksum.
};

// The sources of the blocks that were read last, by their place in the file. For any thread.
class BlockCache {
 public:
  explicit BlockCache(size_t capacity) : capacity_(capacity) {}

  std::optional<Source> Find(int index);
  void Put(int index, Source source);
  void Forget(int index);

 private:
  using Entries = std::list<std::pair<int, Source>>;

  // A Source must die outside the lock, since its claim then makes a call.
  void MoveOut(int index, Entries& leaving);

  const size_t capacity_;
  std::mutex mutex_;
  Entries entries_;  // The latest first.
  absl::flat_hash_map<int, Entries::iterator> places_;
};

}  // namespace namenode::internal
