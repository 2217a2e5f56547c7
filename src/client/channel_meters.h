#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "darpc/internal/method.h"
#include "darpc/internal/mutex.h"
#include "src/base/call_meter.h"
#include "src/protocol/traffic.h"

namespace darpc::v1 {
class ChannelStatistics;
}

namespace darpc::internal {

// Meters what one channel sends of one method to one server.
struct AttemptMeter : CallMeter {
  explicit AttemptMeter(const Method& method) : name(method.name) {}

  const std::string name;
  Counter retries;
  Counter hedges;
};

// The statistics of one of a channel's servers. The holder of the channel's Loop writes them, and
// any thread may read them.
class ServerMeter {
 public:
  // The values are those of statistics.proto.
  enum class State { kConnecting, kReady, kUnavailable, kSetAside, kLeaving };

  explicit ServerMeter(std::string its_address) : address(std::move(its_address)) {}

  // This is for the holder. It is quickest for the method of the call before.
  [[gnu::always_inline]] AttemptMeter& For(const Method& method) {
    return method.id == latest_id_ ? *latest_ : Find(method);
  }

  // The meters last as long as this object.
  std::vector<const AttemptMeter*> methods() const;

  const std::string address;
  std::atomic<State> state = State::kConnecting;
  std::atomic<int> connections = 0;
  BulkBytes bulk_bytes;

 private:
  [[gnu::noinline]] AttemptMeter& Find(const Method& method);

  MethodId latest_id_ = {};
  AttemptMeter* latest_ = nullptr;
  mutable Mutex mutex_;  // The holder takes it only to add a method.
  std::map<MethodId, AttemptMeter> methods_;
};

// All the statistics of one channel. Any thread may call it.
class ChannelMeters {
 public:
  // The server is reported for as long as the caller keeps its meter.
  std::shared_ptr<ServerMeter> AddServer(std::string address);

  // Only the holder of the channel's Loop may call this.
  void CountUnsent(const Method& method, absl::StatusCode code) {
    unsent_.For(method).CountRefused(code);
  }

  // Adds several channels up, as the channels of the cores are for ClientMode::kPerCore.
  static v1::ChannelStatistics Report(std::span<const std::shared_ptr<ChannelMeters>> channels);

 private:
  Mutex mutex_;
  std::vector<std::weak_ptr<ServerMeter>> servers_ ABSL_GUARDED_BY(mutex_);
  ServerMeter unsent_{""};
};

}  // namespace darpc::internal
