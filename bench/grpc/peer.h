// The echo over gRPC's completion-queue API: one thread and one queue a side, without TLS, with
// the minimal filter stack, and with messages that are reused.
#pragma once

#include <grpcpp/grpcpp.h>

#include <string>

#include "absl/status/status.h"
#include "bench/load_options.h"
#include "bench/report.h"

namespace darpc::bench {

enum class Waiting { kBlock, kSpin };

// Prints "listening on ADDRESS", and serves until it is killed.
absl::Status ServeGrpc(const std::string& address, Waiting waiting);

// Keeps `load.depth` calls in flight, and checks each reply against its request.
void RunGrpcLoad(const std::string& address, Waiting waiting, const Load& load, Report& report);

struct Event {
  void* tag = nullptr;
  bool ok = false;
};

// The queue must not be shut down. A spinning wait starts to block once the peer is gone.
inline Event NextEvent(grpc::CompletionQueue& queue, Waiting waiting) {
  constexpr int kMostLooks = 2000;
  Event event;
  for (int looks = 0; waiting == Waiting::kSpin && looks < kMostLooks; ++looks) {
    const auto found = queue.AsyncNext(&event.tag, &event.ok, gpr_time_0(GPR_CLOCK_MONOTONIC));
    if (found == grpc::CompletionQueue::GOT_EVENT) return event;
  }
  queue.Next(&event.tag, &event.ok);
  return event;
}

}  // namespace darpc::bench
