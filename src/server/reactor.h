#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <set>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "darpc/server.h"
#include "src/base/limits.h"
#include "src/loop/loop.h"
#include "src/server/call_context_pool.h"
#include "src/server/connection_registry.h"
#include "src/server/method_meter.h"
#include "src/server/pending_redirects.h"
#include "src/server/reactor_group.h"
#include "src/server/scheduler.h"
#include "src/server/session.h"

namespace darpc::internal {

// One of a server's cores: a Loop with a thread of its own, and the Sessions on that Loop. The
// ReactorGroup owns it.
class Reactor {
 public:
  Reactor(ReactorGroup& group, int index, std::shared_ptr<Loop> loop);

  // The core's thread runs this. It returns when the whole group has drained.
  void Run();

  // Any thread may call the following methods.

  int index() const { return index_; }
  Loop& loop() const { return *loop_; }
  const RunningHandler& running_handler() const { return loop_->running_handler(); }

  // Counts the core's connections, including those that it has yet to start.
  int load() const { return load_.load(); }

  const MethodMeter& meter(const BoundMethod& method) const { return meters_[method.index]; }
  uint64_t unknown_method_calls() const { return unknown_method_calls_.get(); }
  uint64_t refused_keys() const { return refused_keys_.get(); }
  uint64_t unproven_dropped() const { return unproven_dropped_.get(); }
  const ConnectionRegistry& registry() const { return registry_; }

  void Adopt(uint64_t id, std::unique_ptr<Link> link);
  void Expect(RedirectToken token, RedirectedClient client);
  void CloseLater(uint64_t id, absl::Status reason);

  // Sends each client a go-away, and closes those that remain at `deadline`. No `Adopt` may follow.
  void Drain(TimePoint deadline);

  // A stuck core gets no new connections. Only the Watchdog changes this.
  bool stuck() const { return stuck_.load(); }
  void set_stuck(bool stuck) { stuck_ = stuck; }

  // Only the Loop's holder may call the following methods.

  void CloseAll(const absl::Status& why);
  void RunLater(uint64_t id, absl::AnyInvocable<void(Session&)> task);

  const ReactorGroup& group() const { return group_; }
  const ServerOptions& options() const { return group_.options(); }
  CodecPool& codecs() { return group_.codecs(); }
  Scheduler& scheduler() { return scheduler_; }
  PendingRedirects& redirects() { return redirects_; }
  CallContextPool& contexts() { return contexts_; }
  ConnectionRegistry& registry() { return registry_; }
  void CountUnknownMethod() { ++unknown_method_calls_; }
  void CountShed(const BoundMethod& method) {
    if (metered_) meters_[method.index].CountShed();
  }

  // Returns null if statistics are off.
  MethodMeter* MeterFor(const BoundMethod& method) {
    return metered_ ? &meters_[method.index] : nullptr;
  }

  // Counts a connection that has proved its key, or returns an error if the server is full.
  absl::Status OnProven(uint64_t id);
  void OnKeyRefused(const Peer& peer, const absl::Status& why);

  void Remove(uint64_t id);

  // Stops counting a Session that has ended or has redirected its client.
  void DecrementLoad(uint64_t id);

 private:
  void AwaitProof(uint64_t id);
  void WarnRateLimited(std::string_view text);
  void NoteIfDrained();
  bool StopTimers();
  void OnGraceOver();
  void ReportMissingAnswer();

  const int index_;
  const std::shared_ptr<Loop> loop_;
  ReactorGroup& group_;
  std::atomic<int> load_ = 0;
  std::atomic<bool> stuck_ = false;

  alignas(kCacheLine) const bool metered_;
  std::vector<MethodMeter> meters_;
  CallContextPool contexts_;
  Scheduler scheduler_{*loop_};
  Counter unknown_method_calls_;
  ConnectionRegistry registry_;
  PendingRedirects redirects_;
  std::set<uint64_t> unproven_;  // The oldest has the lowest id.
  absl::flat_hash_set<uint64_t> proven_;
  Counter refused_keys_;
  Counter unproven_dropped_;
  TimePoint next_warning_;
  absl::flat_hash_map<uint64_t, std::unique_ptr<Session>> sessions_;
  bool draining_ = false;
  bool drained_ = false;
  Timer grace_{[this] { OnGraceOver(); }};
  Timer overdue_{[this] { ReportMissingAnswer(); }};
};

}  // namespace darpc::internal
