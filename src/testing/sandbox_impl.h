#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "darpc/testing.h"
#include "src/loop/loop.h"
#include "src/server/reactor_group.h"
#include "src/testing/pipe.h"

namespace darpc::testing {

// A Sandbox is a passive Loop for its clients, with a nested Loop for each server core.
class Sandbox::Impl {
 public:
  Impl();
  ~Impl();

  absl::StatusOr<std::string> Serve(const std::vector<Service*>& services, ServerOptions options);
  absl::StatusOr<Channel> Connect(const std::string& address, ChannelOptions options);
  void Advance(absl::Duration time);

  const std::shared_ptr<internal::Loop>& loop() const { return loop_; }
  internal::Losses& losses() { return losses_; }

 private:
  struct ManualClock final : internal::Clock {
    internal::TimePoint Now() const override { return now; }

    std::atomic<internal::TimePoint> now = internal::SystemClock().Now();
  };

  // Waits for the Loop, which another thread may hold for a moment.
  void AsHolder(absl::FunctionRef<void()> code) const;

  // For the holder of `loop`.
  void AttachPipes(const std::shared_ptr<internal::Loop>& loop);
  std::shared_ptr<internal::Loop> AddCore();

  const std::shared_ptr<ManualClock> clock_ = std::make_shared<ManualClock>();
  const std::shared_ptr<internal::Loop> loop_;
  std::vector<std::shared_ptr<internal::Loop>> cores_;
  internal::Losses losses_;
  absl::flat_hash_map<const internal::LoopInterface*, std::shared_ptr<internal::PipeCluster>>
      pipes_;
  absl::flat_hash_map<std::string, std::unique_ptr<internal::ReactorGroup>> servers_;
};

}  // namespace darpc::testing
