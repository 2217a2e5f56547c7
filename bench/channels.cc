#include "bench/channels.h"

#include <algorithm>

#include "echo.darpc.h"

namespace darpc::bench {

absl::StatusOr<std::vector<Channel>> OpenChannels(const std::string& address,
                                                  const ChannelOptions& options, int count) {
  std::vector<Channel> channels;
  for (int i = 0; i < count; ++i) {
    const absl::StatusOr<Channel> channel = Channel::Connect(address, options);
    if (!channel.ok()) return channel.status();
    absl::Status echoed = EchoRpc::Stub(*channel).Echo(Payload()).Get().status();
    if (!echoed.ok()) return echoed;
    channels.push_back(*channel);
  }
  return channels;
}

absl::Status CheckStillOpen(const std::vector<Channel>& channels) {
  const auto is_open = [](const Channel& one) { return one.state() == ChannelState::kReady; };
  if (std::ranges::all_of(channels, is_open)) return absl::OkStatus();
  return absl::UnavailableError("an idle connection has ended");
}

}  // namespace darpc::bench
