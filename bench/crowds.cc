#include "bench/crowds.h"

#include <deque>
#include <thread>
#include <utility>
#include <vector>

#include "bench/channels.h"
#include "bench/echo_client.h"
#include "darpc/poller.h"

namespace darpc::bench {
namespace {

class PassiveClients final : public WorkClients {
 public:
  PassiveClients(const Poller& poller, const std::vector<Channel>& channels)
      : poller_(poller), stubs_(channels.begin(), channels.end()) {}

  void Start(const Call& call) override {
    order_.set_number(call.work.count());
    const absl::Duration timeout =
        call.timeout ? absl::FromChrono(*call.timeout) : absl::InfiniteDuration();
    stubs_[call.client]
        .Work(order_, {.timeout = timeout})
        .Then([this, call](const absl::StatusOr<Order>& reply) {
          ended_.emplace_back(call, reply.status());
        });
  }

  void Poll(absl::FunctionRef<void(const Call&, const absl::Status&)> done) override {
    poller_.Poll();
    for (; !ended_.empty(); ended_.pop_front()) done(ended_.front().first, ended_.front().second);
  }

 private:
  const Poller& poller_;
  const std::vector<EchoRpc::Stub> stubs_;
  Order order_;
  std::deque<std::pair<Call, absl::Status>> ended_;
};

}  // namespace

absl::Status WithWorkClients(const std::string& address, ChannelOptions options, int count,
                             absl::FunctionRef<void(WorkClients&)> load) {
  const absl::StatusOr<Poller> poller = Poller::Create(options.poll);
  if (!poller.ok()) return poller.status();
  options.poller = &*poller;
  const absl::StatusOr<std::vector<Channel>> channels = OpenChannels(address, options, count);
  if (!channels.ok()) return channels.status();
  PassiveClients clients(*poller, *channels);
  load(clients);
  return absl::OkStatus();
}

void RunThreads(const Channel& channel, const Load& load, Report& report) {
  const Clock::time_point begin = Clock::now() + load.warm_up();
  const Clock::time_point end = begin + load.duration();
  std::vector<Report> reports(load.depth);
  std::vector<std::jthread> threads;
  threads.reserve(reports.size());
  for (Report& own : reports) {
    threads.emplace_back([&] {
      const EchoRpc::Stub stub(channel);
      EchoClient client(load.size);
      PendingEcho echo;
      for (Clock::time_point now = Clock::now(); now < end && own.errors == 0;) {
        if (now < begin) own.calls = 0;
        client.Send(stub, own.calls, echo);
        client.Collect(echo, own);
        const Clock::time_point sent = std::exchange(now, Clock::now());
        if (sent >= begin && &own == &reports.front()) report.latency.Add(now - sent);
      }
    });
  }
  threads.clear();
  report.elapsed = end - begin;
  for (const Report& own : reports) {
    report.calls += own.calls;
    report.errors += own.errors;
    report.first_error.Update(own.first_error);
  }
}

absl::Status RunStorm(const std::string& address, ChannelOptions options, int count, int at_once,
                      Report& report) {
  options.lazy = true;
  std::vector<Channel> channels;
  const Clock::time_point begin = Clock::now();
  while (std::ssize(channels) < count) {
    const Clock::time_point started = Clock::now();
    std::vector<Future<Payload>> calls;
    while (std::ssize(calls) < at_once && std::ssize(channels) < count) {
      const absl::StatusOr<Channel> channel = Channel::Connect(address, options);
      if (!channel.ok()) return channel.status();
      calls.push_back(EchoRpc::Stub(channels.emplace_back(*channel)).Echo(Payload()));
    }
    for (Future<Payload>& call : calls) {
      const absl::Status status = call.Get().status();
      ++(status.ok() ? report.calls : report.errors);
      report.first_error.Update(status);
      report.latency.Add(Clock::now() - started);
    }
  }
  report.elapsed = Clock::now() - begin;
  return absl::OkStatus();
}

}  // namespace darpc::bench
