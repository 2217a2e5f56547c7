#include "src/client/per_core_channels.h"

#include <atomic>

#include "src/loop/callback_dispatch.h"

namespace darpc::internal {
namespace {

constinit std::atomic<uint64_t> next_id = 0;

}  // namespace

PerCoreChannels::PerCoreChannels(std::vector<Address> addresses, ChannelOptions options)
    : id_(Id{next_id++}), addresses_(std::move(addresses)), options_(std::move(options)) {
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
  channel = ChannelImpl::Open(addresses_, options_, core.shared_from_this());
  const MutexLock lock(mutex_);
  std::erase_if(cores_, [](const std::weak_ptr<Loop>& old) { return old.expired(); });
  cores_.push_back(core.weak_from_this());
  if (closed_) core.Run([&] { channel->Close(); });
  return channel;
}

void PerCoreChannels::Close() {
  const MutexLock lock(mutex_);
  closed_ = true;
  for (const std::weak_ptr<Loop>& core : cores_) {
    const std::shared_ptr<Loop> loop = core.lock();
    if (loop == nullptr) continue;
    const auto close = [id = id_] {
      const Loop::Hold hold(*Loop::Current());
      OfThisCore()[id]->Close();
    };
    if (loop.get() == Loop::Current() && !loop->stopped()) {
      close();
    } else {
      ScheduleOn(*loop, close);
    }
  }
}

}  // namespace darpc::internal
