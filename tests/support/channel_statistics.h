// Reads a channel's statistics for a test.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "darpc/channel.h"
#include "darpc/statistics.h"

namespace darpc::test {

using ClientStatistics = v1::ChannelStatistics;

// The result is empty if the channel has no such server.
inline ClientStatistics::Server SeenBy(const Channel& channel, const std::string& address) {
  const ClientStatistics all = channel.statistics();
  const auto found = std::ranges::find(all.servers(), address, &ClientStatistics::Server::address);
  return found != all.servers().end() ? *found : ClientStatistics::Server();
}

inline int64_t ServersIn(ClientStatistics::State state, const Channel& channel) {
  return std::ranges::count(channel.statistics().servers(), state,
                            &ClientStatistics::Server::state);
}

// Sums a count over all servers and methods.
inline uint64_t Total(uint64_t (ClientStatistics::Method::*count)() const, const Channel& channel) {
  const ClientStatistics all = channel.statistics();
  uint64_t total = 0;
  for (const ClientStatistics::Server& server : all.servers()) {
    for (const ClientStatistics::Method& method : server.methods()) total += (method.*count)();
  }
  return total;
}

}  // namespace darpc::test
