// The polling half of the seam between a Loop and a transport.
#pragma once

#include <memory>

#include "absl/status/status.h"
#include "src/base/closure.h"
#include "src/base/limits.h"

namespace darpc::internal {

class Cluster;

// A Loop, as a transport sees it.
class LoopInterface {
 public:
  // From any thread: has the Loop's holder run `task`, after those posted before. False, with
  // `task` left as it was, if the Loop has shut down.
  virtual bool Post(Closure&& task) = 0;

  // The same, for a task that an open Link is waiting for: a Loop runs until those have closed.
  virtual void PostRegardless(Closure&& task) = 0;

  // From a posted task: starts and stops the polling of a Cluster.
  virtual absl::Status Attach(std::shared_ptr<Cluster> cluster) = 0;
  virtual void Detach(Cluster& cluster) = 0;

 protected:
  ~LoopInterface() = default;
};

// What the Links of one device share on one Loop. It outlives them. It is made on the manager's
// thread, and from then on belongs to the Loop's holder.
class alignas(kCacheLine) Cluster : public std::enable_shared_from_this<Cluster> {
 public:
  virtual ~Cluster() = default;

  // Reports up to about `budget` events to Links' observers, which are called from nowhere else
  // but a posted task that reports a close. Returns how many there were. Costs by the links that
  // are active, not those that are open.
  virtual int Poll(int budget) = 0;

  // Makes the next event turn `fd()` readable. False if there is work already, so that the Loop
  // must not sleep.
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
