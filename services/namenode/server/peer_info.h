#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "darpc/darpc.h"

namespace namenode {

class Leader;

// A client or datanode is identified by the id of its connection.
enum class ClientId : uint64_t { kNone };

// What the NameNode knows about the client or datanode on one connection. The connection owns it.
struct PeerInfo {
  static const PeerInfo& Of(const darpc::Context& context) {
    return *context.connection().state<PeerInfo>();
  }

  ClientId id;
  std::string host;
  bool is_datanode;

  // A connection keeps the Leader under which it opened, and is closed when that ends.
  std::shared_ptr<Leader> leader = {};
  absl::Status why_no_leader = {};
};

}  // namespace namenode
