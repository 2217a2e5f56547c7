// A fault plan lists the servers, channels, calls and faults that one seed stands for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "darpc/channel.h"
#include "darpc/server.h"
#include "tests/support/simnic/simnic.h"

namespace darpc::test {

struct PlannedCall {
  enum class Handler {
    kImmediate,
    kDeferred,    // Another thread answers.
    kIdempotent,  // Another thread answers, and the library may run the call again.
    kParked,      // The call has a timeout, and is answered only once it is cancelled.
    kAttached,    // Pulls one attachment and pushes it into another.
    kGranting,    // Grants a region, which the caller writes and reads.
    kStreaming,
  };
  enum class Caller { kWaitsAtOnce, kWaitsLater, kUsesThen, kCancels, kDrops };

  size_t number = 0;  // Its index among all the plan's calls.
  size_t size = 0;    // This counts the bytes of its data.
  Handler handler = Handler::kImmediate;
  Caller caller = Caller::kWaitsAtOnce;
  CallOptions options = {};
  absl::Duration work = {};  // The handler keeps its core for this long.
};

struct PlannedStep {
  enum class Action {
    kCall,
    kCallInBatch,
    kCloseChannel,
    kShutDownServer,
    kBreakCq,
    kFlapPort,
    kFailDevice,
    kRemoveDevice,
  };

  Action action = Action::kCall;
  size_t target = 0;             // A channel, server or device; for kBreakCq, any number.
  absl::Duration duration = {};  // This is an outage's length, or a shutdown's grace.
  std::vector<PlannedCall> calls = {};
};

struct PlannedServer {
  std::string host;
  ServerOptions options;
};

struct PlannedChannel {
  struct Address {
    size_t server;
    std::string host;
  };

  std::vector<Address> addresses;
  ChannelOptions options;
};

struct FaultPlan {
  static FaultPlan For(uint64_t seed);

  // Returns every value that a plan may give to `ChannelOptions::poll`.
  static std::vector<PollOptions> PollChoices();

  simnic::Profile profile = {};
  simnic::Faults faults;
  size_t budget = 0;  // This is the budget of pinned memory.
  bool calm = false;  // Nothing goes wrong but delays, so no call may fail.
  std::vector<PlannedServer> servers;
  std::vector<PlannedChannel> channels;
  std::vector<std::vector<PlannedStep>> threads;
  size_t call_count = 0;
};

}  // namespace darpc::test
