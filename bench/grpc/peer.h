// The echo over gRPC's completion-queue API: one thread and one queue a side, with
// the minimal filter stack, and with messages that are reused.
#pragma once

#include <grpcpp/grpcpp.h>

#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>
#include <string>

#include "absl/status/status.h"
#include "bench/load_options.h"
#include "bench/report.h"
#include "bench/slow_calls.h"

namespace darpc::bench {

enum class Waiting { kBlock, kSpin };

// A directory with ca.pem, server.pem and server.key. It is empty for a connection without TLS.
using Certificates = std::filesystem::path;

inline std::string ContentOf(const std::filesystem::path& file) {
  return (std::ostringstream() << std::ifstream(file).rdbuf()).str();
}

// Prints "listening on ADDRESS", and serves until it is killed.
absl::Status ServeGrpc(const std::string& address, Waiting waiting, const Certificates& tls);

// Each channel gets a connection of its own.
std::shared_ptr<grpc::Channel> MinimalStackChannel(const std::string& address,
                                                   bool deadlines = false,
                                                   const Certificates& tls = {});

// Opens `count` channels, and lets `load` drive them.
absl::Status WithGrpcWorkClients(const std::string& address, int count,
                                 absl::FunctionRef<void(WorkClients&)> load);

// Keeps `load.depth` calls in flight, and checks each reply against its request.
void RunGrpcLoad(const std::string& address, Waiting waiting, const Certificates& tls,
                 const Load& load, Report& report);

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
