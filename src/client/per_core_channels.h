#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "darpc/channel.h"
#include "src/base/address.h"
#include "src/client/channel_impl.h"
#include "src/loop/loop.h"

namespace darpc::internal {

// The channels that stand in for one of ClientMode::kPerCore, each on a server's core. A core keeps
// its own in a table of its thread's, so that a call takes no lock.
class PerCoreChannels {
 public:
  PerCoreChannels(std::vector<Address> addresses, ChannelOptions options);

  // Lets them go. Each closes once its calls have ended.
  ~PerCoreChannels();

  // That of the core that this thread is, made at first use.
  const std::shared_ptr<ChannelImpl>& On(Loop& core);

  void Close();

 private:
  enum class Id : uint64_t {};
  using Table = absl::flat_hash_map<Id, std::shared_ptr<ChannelImpl>>;

  static Table& OfThisCore();

  const Id id_;
  const std::vector<Address> addresses_;
  ChannelOptions options_;

  std::mutex mutex_;
  std::vector<std::weak_ptr<Loop>> cores_;
  bool closed_ = false;
};

// What a call on `channel` goes through if this thread makes it now. Copy it to keep it.
inline const std::shared_ptr<ChannelImpl>& LocalImplOf(const Channel& channel) {
  const std::shared_ptr<ChannelImpl>& core = PrivateAccess::ImplOf(channel);
  if (core->per_core() == nullptr) return core;
  Loop* const here = Loop::Current();
  return here != nullptr && here->kind() == Loop::Kind::kCore ? core->per_core()->On(*here) : core;
}

}  // namespace darpc::internal
