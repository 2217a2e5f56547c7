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
  PerCoreChannels(ChannelTarget target, ChannelOptions options);

  // Each of the channels closes once its calls have ended.
  ~PerCoreChannels();

  // Returns the channel of `core`, which must be this thread, and opens it at first use.
  const std::shared_ptr<ChannelImpl>& On(Loop& core);

  void SetAddresses(std::vector<Address> addresses);
  std::vector<std::shared_ptr<ChannelMeters>> meters() const;
  void Close();

 private:
  enum class Id : uint64_t {};
  using Table = absl::flat_hash_map<Id, std::shared_ptr<ChannelImpl>>;

  static Table& OfThisCore();

  // Has each core call `action` with its channel, after what was scheduled there before.
  template <typename Action>
  void OnEachCore(const Action& action) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Id id_;
  ChannelOptions options_;

  mutable Mutex mutex_;
  ChannelTarget target_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::shared_ptr<ChannelMeters>> meters_ ABSL_GUARDED_BY(mutex_);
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
