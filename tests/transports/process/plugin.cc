// A plugin that links darpc, for plugin_host.cc.

#include "darpc/channel.h"

// Leaves the library's threads with work to do, and a callback of the plugin's to destroy.
extern "C" [[gnu::visibility("default")]] bool FailsToConnect() {
  const darpc::ChannelOptions options = {.on_state_change = [](darpc::ChannelState) {}};
  return !darpc::Channel::Connect("127.0.0.1:1", options).ok();
}
