#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "darpc/internal/mutex.h"
#include "probe.darpc.h"

namespace darpc::test {

Note Numbered(uint64_t number, std::string data = {});

// A deferred call that the test has taken charge of.
struct HeldCall {
  // Answers with the request.
  void Answer() { responder.Finish(); }

  uint64_t number = 0;
  Context* context = nullptr;
  Responder responder;
  std::shared_ptr<std::atomic<bool>> told_of_cancel;
};

// The service of probe.proto. Any thread may use it.
class ProbeService final : public ProbeRpc::Service {
 public:
  using Handler = std::function<absl::Status(Context&, const Note&, Note&)>;

  void SetScript(Handler script);

  // Returns how many handlers have started, of any method.
  int runs() const { return runs_; }

  // Counts the calls of Hold and HoldIdempotent that have arrived and are not yet taken.
  size_t held() const;

  // Waits for the oldest held call. If none comes, it fails the test and returns an empty HeldCall.
  HeldCall TakeHeld();

  // Drops the held calls, and each later call as it arrives, so that a server can stop.
  void StopHolding();

  // Has each held call dropped as soon as it is cancelled, as a well-behaved service would.
  void DropWhenCancelled() { drop_when_cancelled_ = true; }

  absl::Status Echo(Context& context, const Note& request, Note& reply) override;
  absl::Status Hold(Context& context, const Note& request, Note& reply) override;
  absl::Status HoldIdempotent(Context& context, const Note& request, Note& reply) override;
  absl::Status Script(Context& context, const Note& request, Note& reply) override;

 private:
  std::atomic<int> runs_ = 0;
  std::atomic<bool> drop_when_cancelled_ = false;
  mutable internal::Mutex mutex_;
  Handler script_ ABSL_GUARDED_BY(mutex_);
  std::deque<HeldCall> held_ ABSL_GUARDED_BY(mutex_);
  bool holding_ ABSL_GUARDED_BY(mutex_) = true;
};

}  // namespace darpc::test
