#include "tests/transports/verbs/fault_run.h"

#include <algorithm>
#include <optional>
#include <thread>

#include "darpc/internal/mutex.h"
#include "tests/support/checks.h"
#include "tests/transports/verbs/call_auditor.h"
#include "tests/transports/verbs/descriptors.h"

namespace darpc::test {
namespace {

// The servers, channels and calling threads of one plan.
class PlanRunner {
 public:
  PlanRunner(const FaultPlan& plan, std::shared_ptr<CallAuditor> auditor)
      : plan_(plan), auditor_(std::move(auditor)) {
    for (const PlannedServer& server : plan.servers) servers_.push_back(StartServer(server));
    for (const PlannedChannel& channel : plan.channels) channels_.push_back(OpenChannel(channel));
  }

  void Play() {
    std::vector<std::jthread> threads;
    threads.reserve(plan_.threads.size());
    for (const auto& steps : plan_.threads) threads.emplace_back([&] { Play(steps); });
  }

  // The first calls may still meet connections that the faults have broken.
  void ExpectServiceResumes() const {
    for (size_t i = 0; i < channels_.size(); ++i) {
      const auto is_up = [this](const PlannedChannel::Address& address) {
        return !IsPlanned(Action::kShutDownServer, address.server);
      };
      if (IsPlanned(Action::kCloseChannel, i) ||
          std::ranges::none_of(plan_.channels[i].addresses, is_up)) {
        continue;
      }
      absl::Status last;
      EXPECT_TRUE(Eventually([&] {
        last = ProbeRpc::Stub(channels_[i]).Echo({}).Get().status();
        return last.ok();
      })) << "channel "
          << i << " does not recover: " << last;
    }
  }

 private:
  using Action = PlannedStep::Action;
  using Caller = PlannedCall::Caller;

  struct Pending {
    const PlannedCall* call;
    Future<Note> future;
  };

  // Setting up meets faults too.
  Server StartServer(const PlannedServer& planned) const {
    ServerOptions options = planned.options;
    options.hooks = auditor_->Hooks();
    std::vector<Service*> services = auditor_->bulk_auditor().services();
    services.push_back(auditor_.get());
    absl::StatusOr<Server> server;
    EXPECT_TRUE(Eventually([&] {
      server = Server::Start("rdma://" + planned.host + ":0", services, options);
      return server.ok();
    }));
    return Must(std::move(server));
  }

  Channel OpenChannel(const PlannedChannel& planned) const {
    std::string addresses;
    for (const auto& [server, host] : planned.addresses) {
      if (!addresses.empty()) addresses += ',';
      addresses += "rdma://" + Peer{host, servers_[server].port()}.ToString();
    }
    ChannelOptions options = planned.options;
    const absl::StatusOr<Channel> channel = Channel::Connect(addresses, options);
    if (channel.ok()) return *channel;
    EXPECT_FALSE(plan_.calm) << channel.status();
    options.lazy = true;
    return Must(Channel::Connect(addresses, options));
  }

  bool IsPlanned(Action action, size_t target) const {
    return std::ranges::any_of(plan_.threads, [&](const std::vector<PlannedStep>& steps) {
      return std::ranges::any_of(steps, [&](const PlannedStep& step) {
        return step.action == action && step.target == target;
      });
    });
  }

  void Play(const std::vector<PlannedStep>& steps) {
    std::vector<Pending> pending;
    for (const PlannedStep& step : steps) Take(step, pending);
    for (auto& [call, future] : pending) auditor_->Complete(*call, future.Get());
  }

  void Take(const PlannedStep& step, std::vector<Pending>& pending) {
    switch (step.action) {
      case Action::kCall:
        return MakeCalls(step, pending);
      case Action::kCallInBatch: {
        const Batch batch(channels_[step.target]);
        return MakeCalls(step, pending);
      }
      case Action::kCloseChannel:
        return channels_[step.target].Close();
      case Action::kShutDownServer:
        return servers_[step.target].Shutdown(step.duration);
      case Action::kBreakCq:
        if (const std::vector<uint32_t> live = simnic::LiveQpNumbers(); !live.empty()) {
          simnic::BreakCqOf(live[step.target % live.size()]);
        }
        return;
      case Action::kFlapPort:
        return Outage(step, simnic::SetPortDown, simnic::SetPortUp);
      case Action::kFailDevice:
        return Outage(step, simnic::FailDevice, simnic::RestoreDevice);
      case Action::kRemoveDevice:
        return Outage(step, simnic::RemoveDevice, simnic::RestoreDevice);
    }
  }

  void Outage(const PlannedStep& step, void (*begin)(int), void (*end)(int)) {
    const internal::MutexLock one_at_a_time(outage_mutex_);
    begin(static_cast<int>(step.target));
    absl::SleepFor(step.duration);
    end(static_cast<int>(step.target));
  }

  // Calls are cancelled and dropped only once the step's last has started, so that some have left.
  void MakeCalls(const PlannedStep& step, std::vector<Pending>& pending) const {
    std::vector<Pending> started;
    for (const PlannedCall& call : step.calls) {
      Future<Note> future = auditor_->Start(channels_[step.target], call);
      if (call.caller == Caller::kWaitsAtOnce) {
        auditor_->Complete(call, future.Get());
      } else if (call.caller == Caller::kUsesThen) {
        future.Then([auditor = auditor_, call](absl::StatusOr<Note> outcome) {
          auditor->Complete(call, outcome);
        });
      } else {
        started.push_back({&call, std::move(future)});
      }
    }
    for (Pending& each : started) {
      if (each.call->caller == Caller::kCancels) each.future.Cancel();
      if (each.call->caller != Caller::kDrops) pending.push_back(std::move(each));
    }
  }

  const FaultPlan& plan_;
  const std::shared_ptr<CallAuditor> auditor_;
  std::vector<Server> servers_;
  std::vector<Channel> channels_;
  internal::Mutex outage_mutex_;
};

}  // namespace

void RunWithFaults(const FaultPlan& plan) {
  simnic::Reset(plan.profile);
  SetPinnedMemoryBudget(plan.budget);
  const size_t descriptors = OpenDescriptors();
  const auto auditor = std::make_shared<CallAuditor>(plan);
  simnic::SetFaults(plan.faults);
  {
    PlanRunner runner(plan, auditor);
    runner.Play();
    EXPECT_TRUE(Eventually([&] { return auditor->AllComplete(); })) << "a callback never ran";
    simnic::SetFaults({});
    runner.ExpectServiceResumes();
  }
  auditor->bulk_auditor().Audit();
  EXPECT_TRUE(Eventually([] { return simnic::LiveResources() == simnic::Resources(); }))
      << simnic::LiveResources();
  EXPECT_TRUE(Eventually([&] { return OpenDescriptors() <= descriptors; })) << "descriptors leaked";
  auditor->Audit();
}

}  // namespace darpc::test
