#include "bench/load.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "echo.darpc.h"

namespace darpc::bench {
namespace {

constexpr int kMaxGroups = 4;

struct Lane {
  Payload request;
  Payload reply;
  Future<void> outcome;
};

struct Group {
  std::vector<Lane> lanes;
  Clock::time_point sent;
};

class Generator {
 public:
  Generator(const Channel& channel, const Load& load)
      : channel_(channel), stub_(channel), groups_(std::min(load.depth, kMaxGroups)) {
    for (int i = 0; i < load.depth; ++i) {
      groups_[i % groups_.size()].lanes.emplace_back().request.set_data(
          std::string(load.size, 'x'));
    }
  }

  void Run(Clock::duration duration, Report& report) {
    const Clock::time_point start = Clock::now();
    Clock::time_point now = start;
    for (Group& group : groups_) Send(group, now);
    for (size_t next = 0, in_flight = groups_.size(); in_flight > 0;) {
      Group& group = groups_[next];
      if (++next == groups_.size()) next = 0;
      Collect(group, report);
      now = Clock::now();
      report.latency.Add(now - group.sent);
      if (now - start < duration && report.errors == 0) {
        Send(group, now);
      } else {
        --in_flight;
      }
    }
    report.elapsed = now - start;
  }

 private:
  void Send(Group& group, Clock::time_point now) {
    group.sent = now;
    std::optional<Batch> batch;
    if (group.lanes.size() > 1) batch.emplace(channel_);
    for (Lane& lane : group.lanes) {
      std::string& data = *lane.request.mutable_data();
      ++number_;
      std::memcpy(data.data(), &number_, std::min(data.size(), sizeof number_));
      lane.outcome = stub_.Echo(lane.request, &lane.reply);
    }
  }

  static void Collect(Group& group, Report& report) {
    for (Lane& lane : group.lanes) {
      absl::Status status = lane.outcome.Get();
      if (status.ok() && lane.reply.data() != lane.request.data()) {
        status = absl::DataLossError("a reply differs from its request");
      }
      ++(status.ok() ? report.calls : report.errors);
      if (!status.ok()) report.first_error.Update(status);
    }
  }

  const Channel channel_;
  const EchoRpc::Stub stub_;
  std::vector<Group> groups_;
  uint64_t number_ = 0;
};

}  // namespace

void RunLoad(const Channel& channel, const Load& load, Report& report) {
  Generator generator(channel, load);
  generator.Run(load.warm_up(), report);
  if (report.errors > 0) return;
  report.calls = 0;
  report.latency = {};
  generator.Run(load.duration(), report);
}

}  // namespace darpc::bench
