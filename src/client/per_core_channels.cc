#include "src/client/per_core_channels.h"

#include <atomic>

#include "src/loop/callback_dispatch.h"

namespace darpc::internal {
namespace {

constinit std::atomic<uint64_t> next_id = 0;

}  // namespace

PerCoreChannels::PerCoreChannels(ChannelTarget target, ChannelOptions options)
    : id_(Id{next_id++}), options_(std::move(options)), target_(std::move(target)) {
  options_.mode = ClientMode::kShared;  // These channels are not per core in turn.
  options_.on_state_change = nullptr;
  options_.lazy = true;
}

PerCoreChannels::~PerCoreChannels() {
  for (const std::weak_ptr<Loop>& core : cores_) {
    if (const auto loop = core.lock()) ScheduleOn(*loop, [id = id_] { OfThisCore().erase(id); });
  }
}

PerCoreChannels::Table& PerCoreChannels::OfThisCore() {
  thread_local Table table;
  return table;
}

const std::shared_ptr<ChannelImpl>& PerCoreChannels::On(Loop& core) {
  std::shared_ptr<ChannelImpl>& channel = OfThisCore()[id_];
  if (channel != nullptr) return channel;
  const Loop::Hold hold(core);
  const MutexLock lock(mutex_);
  channel = ChannelImpl::Open(target_, options_, core.shared_from_this());
  meters_.push_back(channel->meters());
  std::erase_if(cores_, [](const std::weak_ptr<Loop>& old) { return old.expired(); });
  cores_.push_back(core.weak_from_this());
  if (closed_) channel->Close();
  return channel;
}

template <typename Action>
void PerCoreChannels::OnEachCore(const Action& action) {
  for (const std::weak_ptr<Loop>& core : cores_) {
    const std::shared_ptr<Loop> loop = core.lock();
    if (loop == nullptr) continue;
    ScheduleOn(*loop, [id = id_, action] {
      const Loop::Hold hold(*Loop::Current());
      action(*OfThisCore()[id]);
    });
  }
}

void PerCoreChannels::SetAddresses(std::vector<Address> addresses) {
  const MutexLock lock(mutex_);
  target_.addresses = std::move(addresses);
  OnEachCore([list = target_.addresses](ChannelImpl& channel) { channel.SetAddresses(list); });
}

std::vector<std::shared_ptr<ChannelMeters>> PerCoreChannels::meters() const {
  const MutexLock lock(mutex_);
  return meters_;
}

void PerCoreChannels::Close() {
  // The calling core's next call must find its channel closed.
  if (const auto own = OfThisCore().find(id_); own != OfThisCore().end()) {
    own->second->loop().Run([channel = own->second] { channel->Close(); });
  }
  const MutexLock lock(mutex_);
  closed_ = true;
  OnEachCore([](ChannelImpl& channel) { channel.Close(); });
}

}  // namespace darpc::internal
