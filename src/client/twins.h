#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "darpc/channel.h"
#include "src/base/address.h"
#include "src/client/channel_core.h"
#include "src/loop/loop.h"

namespace darpc::internal {

// The channels that stand in for one of ClientMode::kPerCore, each on a server's core. A core keeps
// its own in a table of its thread's, so that a call takes no lock.
class Twins {
 public:
  Twins(std::vector<Address> addresses, ChannelOptions options);

  // Lets them go. Each closes once its calls have ended.
  ~Twins();

  // That of the core that this thread is, made at first use.
  const std::shared_ptr<ChannelCore>& On(Loop& core);

  void Close();

 private:
  enum class Id : uint64_t {};
  using Table = absl::flat_hash_map<Id, std::shared_ptr<ChannelCore>>;

  static Table& OfThisCore();

  const Id id_;
  const std::vector<Address> addresses_;
  ChannelOptions options_;

  std::mutex mutex_;
  std::vector<std::weak_ptr<Loop>> cores_;
  bool closed_ = false;
};

// What a call on `channel` goes through if this thread makes it now. Copy it to keep it.
inline const std::shared_ptr<ChannelCore>& LocalCoreOf(const Channel& channel) {
  const std::shared_ptr<ChannelCore>& core = Inside::CoreOf(channel);
  if (core->twins() == nullptr) return core;
  Loop* const here = Loop::Current();
  return here != nullptr && here->kind() == Loop::Kind::kCore ? core->twins()->On(*here) : core;
}

}  // namespace darpc::internal
