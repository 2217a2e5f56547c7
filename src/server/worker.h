#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "darpc/server.h"
#include "src/loop/loop.h"
#include "src/server/activity.h"
#include "src/server/exchange.h"
#include "src/server/method_table.h"
#include "src/server/session.h"

namespace darpc::internal {

// One of a server's cores: a dedicated Loop and the Sessions on it.
class Worker {
 public:
  Worker(int index, std::shared_ptr<Loop> loop, const ServerOptions& options,
         const MethodTable& methods);

  // The body of the core's thread. Returns when it has drained.
  void Run();

  // From any thread.

  int index() const { return index_; }
  Loop& loop() const { return *loop_; }
  Activity& activity() { return activity_; }

  // Its connections, counting those that are on their way to it.
  int load() const { return load_.load(); }

  void Adopt(uint64_t id, std::unique_ptr<Link> link);
  void CloseLater(uint64_t id, absl::Status reason);

  // Sends each client away, and at `deadline` closes those that are left. No `Adopt` may follow.
  void Drain(TimePoint deadline);

  // For its Sessions.

  const ServerOptions& options() const { return options_; }
  const MethodTable& methods() const { return methods_; }
  ExchangePool& exchanges() { return exchanges_; }
  void Remove(uint64_t id);

 private:
  void OnGraceOver();
  void ReportMissingAnswer();

  const int index_;
  const std::shared_ptr<Loop> loop_;
  const ServerOptions& options_;
  const MethodTable& methods_;
  std::atomic<int> load_ = 0;

  alignas(64) Activity activity_;
  ExchangePool exchanges_;
  absl::flat_hash_map<uint64_t, std::unique_ptr<Session>> sessions_;
  bool draining_ = false;
  Timer grace_{[this] { OnGraceOver(); }};
  Timer overdue_{[this] { ReportMissingAnswer(); }};
};

}  // namespace darpc::internal
