#pragma once

#include <map>
#include <string>
#include <utility>

#include "darpc/darpc.h"
#include "darpc/namenode/datanode.darpc.h"
#include "darpc/namenode/namenode.pb.h"
#include "services/namenode/common/mutex.h"

namespace namenode {

// Reads whole blocks from other datanodes, as their client. The Repairer owns it, and any thread
// may call it.
class BlockFetcher {
 public:
  explicit BlockFetcher(darpc::ChannelOptions options) : options_(std::move(options)) {}

  // Blocks, and returns the bytes unchecked. A missing block gives NOT_FOUND, and a block of
  // another size DATA_LOSS.
  absl::StatusOr<darpc::Buffer> Fetch(const Datanode& source, const BlockName& name,
                                      uint32_t bytes);

  // Closes the channels, which ends the fetches that are under way. Later fetches open new ones.
  void Disconnect();

 private:
  absl::StatusOr<darpc::Channel> ChannelTo(const std::string& address);

  const darpc::ChannelOptions options_;
  Mutex mutex_;
  std::map<std::string, darpc::Channel> channels_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace namenode
