#include "bench/load.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "bench/echo_client.h"

namespace darpc::bench {
namespace {

constexpr int kMaxGroups = 4;

struct Group {
  Channel channel;
  EchoRpc::Stub stub{channel};
  std::vector<PendingEcho> echoes = {};
  Clock::time_point sent = {};
};

class Generator {
 public:
  Generator(std::span<const Channel> channels, const Load& load) : client_(load.size) {
    const int turns = std::min(load.depth, kMaxGroups);
    for (int turn = 0; turn < turns; ++turn) {
      for (const Channel& channel : channels) {
        Group& group = groups_.emplace_back(Group{channel});
        for (int i = turn; i < load.depth; i += turns) group.echoes.emplace_back();
      }
    }
  }

  void Run(Clock::duration duration, Report& report) {
    const Clock::time_point start = Clock::now();
    Clock::time_point now = start;
    for (Group& group : groups_) Send(group, now);
    for (size_t next = 0, in_flight = groups_.size(); in_flight > 0;) {
      Group& group = groups_[next];
      if (++next == groups_.size()) next = 0;
      for (PendingEcho& echo : group.echoes) client_.Collect(echo, report);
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
    if (group.echoes.size() > 1) batch.emplace(group.channel);
    for (PendingEcho& echo : group.echoes) client_.Send(group.stub, ++number_, echo);
  }

  EchoClient client_;
  std::vector<Group> groups_;
  uint64_t number_ = 0;
};

}  // namespace

void RunLoad(std::span<const Channel> channels, const Load& load, Report& report,
             void (*warmed_up)()) {
  Generator generator(channels, load);
  generator.Run(load.warm_up(), report);
  if (report.errors > 0) return;
  report.Restart();
  if (warmed_up != nullptr) warmed_up();
  generator.Run(load.duration(), report);
}

}  // namespace darpc::bench
