#include "bench/loops.h"

#include <memory>

#include "bench/echo_client.h"
#include "bench/echo_service.h"
#include "bench/one_time_key.h"
#include "darpc/promise.h"

namespace darpc::bench {
namespace {

// Sends batches from one core. Replies come in order, so it awaits only the last of a batch.
class alignas(128) SelfCaller {
 public:
  SelfCaller(const Channel& channel, const Load& load)
      : channel_(channel), client_(load.size), echoes_(load.depth - 1) {
    last_request_.mutable_data()->assign(load.size, 'x');
  }

  Task<> Run(Clock::time_point end) {
    report_.Restart();
    for (Clock::time_point sent = Clock::now(); sent < end && report_.errors == 0;) {
      const absl::Status last = co_await Send();
      if (!last.ok()) co_return last;
      ++report_.calls;
      for (PendingEcho& echo : echoes_) client_.Collect(echo, report_);
      const Clock::time_point now = Clock::now();
      report_.latency.Add(now - std::exchange(sent, now));
    }
    co_return report_.first_error;
  }

  const Report& report() const { return report_; }

 private:
  Future<> Send() {
    const Batch batch(channel_);
    for (PendingEcho& echo : echoes_) client_.Send(stub_, ++number_, echo);
    return stub_.Echo(last_request_, &last_reply_);
  }

  const Channel channel_;
  const EchoRpc::Stub stub_{channel_};
  EchoClient client_;
  std::vector<PendingEcho> echoes_;
  Payload last_request_;
  Payload last_reply_;
  uint64_t number_ = 0;
  Report report_;
};

}  // namespace

absl::Status RunLoops(const std::vector<int>& cpus, const Load& load, Report& report) {
  const absl::StatusOr<Key> key = RandomKey();
  if (!key.ok()) return key.status();
  EchoService service;
  ServerOptions options = {.cores = cpus};
  options.keys = {*key};
  const absl::StatusOr<Server> server = Server::Start("shm://127.0.0.1:0", {&service}, options);
  if (!server.ok()) return server.status();

  std::vector<std::unique_ptr<SelfCaller>> callers;
  for (const Core& core : server->cores()) {
    ChannelOptions to_itself = {.key = *key};
    to_itself.mode = ClientMode::kPerCore;
    to_itself.server_core = core.index();
    const absl::StatusOr<Channel> channel = Channel::Connect(server->address(), to_itself);
    if (!channel.ok()) return channel.status();
    auto caller = core.Run([&] { return std::make_unique<SelfCaller>(*channel, load); }).Get();
    if (!caller.ok()) return caller.status();
    callers.push_back(*std::move(caller));
  }

  for (const Clock::duration duration : {load.warm_up(), load.duration()}) {
    const Clock::time_point start = Clock::now();
    std::vector<Future<>> runs;
    for (const Core& core : server->cores()) {
      Promise<> done;
      runs.push_back(done.TakeFuture());
      core.Post([&caller = *callers[core.index()], end = start + duration,
                 done = std::move(done)]() mutable {
        caller.Run(end).Then(
            [done = std::move(done)](const absl::Status& status) mutable { done.Set(status); });
      });
    }
    if (absl::Status status = WhenAll(std::move(runs)).Get(); !status.ok()) return status;
    report.elapsed = Clock::now() - start;
  }
  report.transport = "shm";
  report.size = load.size;
  report.depth = load.depth;
  report.latency = callers.front()->report().latency;
  for (const std::unique_ptr<SelfCaller>& caller : callers) report.calls += caller->report().calls;
  return absl::OkStatus();
}

}  // namespace darpc::bench
