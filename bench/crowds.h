// The loads of many clients, threads or new connections.
#pragma once

#include <string>

#include "bench/slow_calls.h"
#include "darpc/channel.h"

namespace darpc::bench {

// Opens `count` passive channels, and lets `load` drive them.
absl::Status WithWorkClients(const std::string& address, ChannelOptions options, int count,
                             absl::FunctionRef<void(WorkClients&)> load);

// Each of `load.depth` threads makes one blocking call after another, all on one channel.
void RunThreads(const Channel& channel, const Load& load, Report& report);

// Opens `count` channels and makes one call on each, with `at_once` of them under way at a time.
absl::Status RunStorm(const std::string& address, ChannelOptions options, int count, int at_once,
                      Report& report);

}  // namespace darpc::bench
