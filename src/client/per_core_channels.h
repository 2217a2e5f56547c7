#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "darpc/channel.h"
#include "src/base/address.h"
#include "src/client/channel_impl.h"
#include "src/loop/driver.h"

namespace darpc::internal {

// The channels behind one Channel of ClientMode::kPerCore: one for each server core that uses it.
// Each core finds its own in a thread-local table, so that a call takes no lock.
class PerCoreChannels {
 public:
  PerCoreChannels(std::vector<Address> addresses, ChannelOptions options);

  // Each of the channels closes once its calls have ended.
  ~PerCoreChannels();

  // Returns the channel of `core`, which must be this thread, and opens it at first use.
  const std::shared_ptr<ChannelImpl>& On(Loop& core);

  void Close();

 private:
  enum class Id : uint64_t {};
  using Table = absl::flat_hash_map<Id, std::shared_ptr<ChannelImpl>>;

  static Table& OfThisCore();

  const Id id_;
  const std::vector<Address> addresses_;
  ChannelOptions options_;

  Mutex mutex_;
  std::vector<std::weak_ptr<Loop>> cores_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

// The channel that a call on `channel` uses if this thread makes it now. Copy the pointer to keep
// it.
inline const std::shared_ptr<ChannelImpl>& LocalImplOf(const Channel& channel) {
  const std::shared_ptr<ChannelImpl>& impl = PrivateAccess::ImplOf(channel);
  if (impl->per_core() == nullptr) return impl;
  Loop* const here = Loop::Current();
  return here != nullptr && here->driver().is_server_core() ? impl->per_core()->On(*here) : impl;
}

}  // namespace darpc::internal
