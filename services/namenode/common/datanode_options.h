#pragma once

#include "darpc/channel.h"
#include "services/namenode/common/protocol.h"

namespace namenode {

// Turns the options of a channel to the NameNode into those of a channel to a datanode.
inline darpc::ChannelOptions ForDatanodes(darpc::ChannelOptions options) {
  options.lazy = true;
  options.link.bulk_slot_size = options.link.bulk_slot_size.value_or(kBulkSlotSize);
  options.on_state_change = {};
  options.server_core = {};
  options.token = {};
  options.resolver = {};

  // The address comes from the datanode, so it must not lead a client that asked for TLS to rdma.
  if (options.tls.has_value() && options.transports.empty())
    options.transports = {darpc::Transport::kTcp};
  return options;
}

}  // namespace namenode
