#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

#include "darpc/darpc.h"

namespace namenode {

// The id of its connection.
enum class ClientId : uint64_t { kNone };

// What the NameNode knows of the peer on one connection, be it a client or a datanode.
struct Visitor {
  static const Visitor& Of(const darpc::Context& context) {
    return *context.connection().state<Visitor>();
  }

  ClientId id;
  std::string host;
  bool is_datanode;
};

// Leases and heartbeats go by this, so that their tests need not sleep.
using Instant = std::chrono::steady_clock::time_point;
using Clock = std::function<Instant()>;

}  // namespace namenode
