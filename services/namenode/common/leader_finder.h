// How a channel to several NameNodes finds their leader. A standby refuses the connection, so the
// channel only has to keep trying them all.
#pragma once

#include <string_view>

#include "darpc/channel.h"

namespace namenode {

inline bool NamesSeveralNameNodes(std::string_view addresses) {
  return addresses.find(',') != std::string_view::npos;
}

// Changes nothing for a single address.
void PrepareToFindLeader(std::string_view addresses, darpc::ChannelOptions& options);

}  // namespace namenode
