// The interfaces between a Loop and the transports that it polls.
#pragma once

#include <memory>

#include "absl/status/status.h"
#include "src/base/closure.h"
#include "src/base/limits.h"

namespace darpc::internal {

class Cluster;

// The part of a Loop that a transport may use.
class LoopInterface {
 public:
  // Has the Loop's holder run `task` after the tasks posted before it. Any thread may call this. If
  // the Loop has shut down, it returns false and leaves `task` as it was.
  virtual bool Post(Closure&& task) = 0;

  // Posts even in shutdown. An open Link, which keeps the Loop running, must be awaiting `task`.
  virtual void PostRegardless(Closure&& task) = 0;

  // These start and stop the polling of a Cluster. Call them from a posted task.
  virtual absl::Status Attach(std::shared_ptr<Cluster> cluster) = 0;
  virtual void Detach(Cluster& cluster) = 0;

 protected:
  ~LoopInterface() = default;
};

// A Cluster polls the Links of one device on one Loop, and outlives them. The manager thread makes
// it, and from then on only the Loop's holder may use it.
class alignas(kCacheLine) Cluster : public std::enable_shared_from_this<Cluster> {
 public:
  virtual ~Cluster() = default;

  // Reports up to about `budget` events to the Links' observers, and returns how many. Observers
  // are otherwise called only by a posted task that reports a close. The cost grows with the number
  // of active Links, not of open Links.
  virtual int Poll(int budget) = 0;

  // Works like `Poll`, but goes on until it has seen about everything that has arrived.
  virtual int PollAll(int budget);

  // The Loop has not polled for long, so the next poll must look at every Link, however many are
  // idle.
  virtual void ExpectIdleLinksToWake() {}

  // Makes the next event turn `fd()` readable. Returns false if there is work already, in which
  // case the Loop must not sleep.
  virtual bool Arm() = 0;
  virtual int fd() const = 0;

  const std::shared_ptr<LoopInterface>& loop() const { return loop_; }

 protected:
  explicit Cluster(std::shared_ptr<LoopInterface> loop) : loop_(std::move(loop)) {}

  // The Loop polls a Cluster only while it has users. Add the first from a posted task.
  absl::Status AddUser();
  void RemoveUser();

 private:
  const std::shared_ptr<LoopInterface> loop_;
  int users_ = 0;
  bool attached_ = false;
};

}  // namespace darpc::internal
