#include "tests/transports/verbs/fault_plan.h"

#include <algorithm>
#include <initializer_list>
#include <random>

namespace darpc::test {
namespace {

// A slot's headers and a Note's other fields take at most this many bytes.
constexpr size_t kMostOverhead = 56;

class Planner {
 public:
  explicit Planner(uint64_t seed) : random_(seed) {}

  FaultPlan Make() && {
    plan_.profile = simnic::kAllProfiles[Below(simnic::kAllProfiles.size())];
    loaded_ = OneIn(25);
    plan_.calm = loaded_ ? !OneIn(4) : OneIn(10);
    plan_.faults = {random_(), Rates()};
    with_bulk_ = OneIn(2);
    plan_.budget = OneOf<size_t>({16, 1024, 1024}) << 20;
    outages_ = !plan_.calm && OneIn(4);
    // A timeout would hide a lost wake-up, so it is out of reach where nothing calls for it.
    const bool silent_losses = outages_ || plan_.faults.rates.peer_vanishes > 0;
    impatient_ = silent_losses || (!plan_.calm && OneIn(4));

    for (size_t n = 1 + Below(2); n > 0; --n) plan_.servers.push_back(MakeServer());
    for (size_t n = 1 + Below(3); n > 0; --n) plan_.channels.push_back(MakeChannel());
    plan_.threads.resize(1 + Below(3));
    for (std::vector<PlannedStep>& steps : plan_.threads) {
      for (size_t n = 1 + Below(6); n > 0; --n) steps.push_back(MakeStep());
    }
    if (loaded_) AddLoad();
    return std::move(plan_);
  }

 private:
  using Action = PlannedStep::Action;
  using Caller = PlannedCall::Caller;
  using Handler = PlannedCall::Handler;

  // The standard fixes the engine's numbers, but not those of its distributions.
  size_t Below(size_t bound) { return random_() % bound; }
  bool OneIn(size_t odds) { return Below(odds) == 0; }
  absl::Duration UpToMicroseconds(size_t most) { return absl::Microseconds(1 + Below(most)); }

  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

  absl::Duration Timeout() {
    return impatient_ ? absl::Milliseconds(10 + Below(20)) : absl::Hours(1);
  }

  // Adds a deep backlog of slow calls, half of them with deadlines that most will miss. Now and
  // then one handler outlasts the liveness timeout. In a calm plan no server may be taken for dead
  // even so.
  void AddLoad() {
    constexpr absl::Duration kLiveness = absl::Seconds(1);
    for (PlannedChannel& channel : plan_.channels) {
      channel.options.liveness_timeout = std::min(channel.options.liveness_timeout, kLiveness);
    }
    for (std::vector<PlannedStep>& steps : plan_.threads) {
      PlannedStep step = {OneOf({Action::kCall, Action::kCallInBatch}),
                          Below(plan_.channels.size())};
      for (size_t n = OneOf({50, 300}); n > 0; --n) {
        PlannedCall& call = step.calls.emplace_back(MakeCall());
        call.work = UpToMicroseconds(400);
        if (call.caller == Caller::kWaitsAtOnce) call.caller = Caller::kWaitsLater;
        if (OneIn(2)) call.options.timeout = UpToMicroseconds(40'000);
      }
      if (plan_.calm && &steps == &plan_.threads.front() && OneIn(4)) {
        step.calls.front() = {.number = step.calls.front().number,
                              .caller = Caller::kWaitsLater,
                              .work = 1.2 * kLiveness};
      }
      steps.insert(steps.begin(), std::move(step));
    }
  }

  simnic::FaultRates Rates() {
    const double delay = OneOf({0.0, 0.02, 0.2});
    if (plan_.calm) return {.delay = delay};
    const auto up_to = [this](double most) { return OneOf({0.0, 0.0, most / 5, most}); };
    return {.call_fails = up_to(0.04),
            .post_fails = up_to(0.03),
            .poll_fails = up_to(0.03),
            .connect_fails = up_to(0.15),
            .delay = delay,
            .qp_breaks = up_to(0.05),
            .peer_vanishes = up_to(0.03)};
  }

  PollOptions Poll() {
    const std::vector<PollOptions> choices = FaultPlan::PollChoices();
    return choices[Below(choices.size())];
  }

  LinkOptions Link() {
    const LinkOptions link = {
        .slot_size = OneOf({256, 256, 1000, 4096, 65536}),
        .receive_queue_depth = OneOf({3, 3, 4, 8, 64}),
        .send_queue_depth = OneOf({1, 2, 4, 64}),
        .inline_size = OneOf({0, 40, 128, 1024}),
        .connections_per_cq = OneOf({1, 2, 128}),
        .rnr_retry_count = 0,
        .revoke_grace = plan_.calm ? absl::Hours(1) : absl::Milliseconds(1 + Below(5)),
        .trust_peers = !OneIn(3)};
    most_data_ = std::min(most_data_, link.slot_size - kMostOverhead);
    return link;
  }

  // A listener that is bound to a device ends with it, so only device 1 is ever removed.
  PlannedServer MakeServer() {
    PlannedServer server = {OneOf<const char*>({"0.0.0.0", simnic::kDevice0Address}), {}};
    ServerOptions& options = server.options;
    options.threads = OneOf({1, 1, 2});
    options.poll = Poll();
    options.link = Link();
    options.queue_depth = OneOf({1, 4, 256});
    options.handshake_timeout = Timeout();
    options.probe_interval = Timeout();
    options.shutdown_grace = UpToMicroseconds(2000);
    if (!plan_.calm) {
      options.max_unfinished_calls = OneOf({2, 1024, 1024});
      options.backlog = OneOf({1, 1024});
    }
    return server;
  }

  PlannedChannel MakeChannel() {
    PlannedChannel channel;
    const size_t first = Below(plan_.servers.size());
    for (size_t i = 0, count = OneOf({1, 1, 2}); i < count; ++i) {
      const size_t server = (first + i) % plan_.servers.size();
      const bool on_device_0 = plan_.servers[server].host == simnic::kDevice0Address || OneIn(2);
      channel.addresses.push_back(
          {server, on_device_0 ? simnic::kDevice0Address : simnic::kDevice1Address});
    }
    channel.options = {.connect_timeout = Timeout(),
                       .lazy = OneIn(2),
                       .queue_depth = OneOf({1, 4, 256}),
                       .max_queued_calls = OneOf({1, 4096, 4096}),
                       .liveness_timeout = Timeout(),
                       .min_backoff = absl::Milliseconds(1),
                       .max_backoff = absl::Milliseconds(20),
                       .balancing = OneOf({Balancing::kFailover, Balancing::kRoundRobin}),
                       .poll = Poll(),
                       .link = Link()};
    return channel;
  }

  PlannedStep MakeStep() {
    if (outages_ && OneIn(6)) {
      const Action outage =
          OneOf({Action::kBreakCq, Action::kFlapPort, Action::kFailDevice, Action::kRemoveDevice});
      const size_t targets = outage == Action::kBreakCq ? 64 : simnic::kDeviceCount;
      return {outage, outage == Action::kRemoveDevice ? 1 : Below(targets), UpToMicroseconds(2000)};
    }
    if (!plan_.calm && OneIn(30)) return {Action::kCloseChannel, Below(plan_.channels.size())};
    if (!plan_.calm && OneIn(30)) {
      return {Action::kShutDownServer, Below(plan_.servers.size()), UpToMicroseconds(2000)};
    }
    PlannedStep step = {OneOf({Action::kCall, Action::kCallInBatch}), Below(plan_.channels.size())};
    for (size_t n = OneOf({1, 2, 4, 16}); n > 0; --n) step.calls.push_back(MakeCall());
    return step;
  }

  PlannedCall MakeCall() {
    PlannedCall call = {
        .number = plan_.call_count++,
        .size = OneOf<size_t>({0, Below(most_data_), most_data_}),
        .handler = OneOf({Handler::kImmediate, Handler::kImmediate, Handler::kImmediate,
                          Handler::kDeferred, Handler::kDeferred, Handler::kIdempotent}),
        .caller = OneOf({Caller::kWaitsAtOnce, Caller::kWaitsLater, Caller::kWaitsLater,
                         Caller::kWaitsLater, Caller::kUsesThen, Caller::kUsesThen,
                         Caller::kCancels, Caller::kDrops})};
    if (OneIn(10)) call.size = most_data_ + Below(20'000);
    if (with_bulk_ && OneIn(2)) {
      call.handler = OneOf({Handler::kAttached, Handler::kGranting, Handler::kStreaming});
    }
    if (OneIn(6)) {
      call.options = {UpToMicroseconds(2000), OneIn(4), OneIn(4)};
      if (OneIn(3)) call.handler = Handler::kParked;
    }
    return call;
  }

  std::mt19937_64 random_;
  FaultPlan plan_;
  bool loaded_ = false;
  bool with_bulk_ = false;
  bool outages_ = false;
  bool impatient_ = false;
  size_t most_data_ = 4096;  // Fits every slot.
};

}  // namespace

FaultPlan FaultPlan::For(uint64_t seed) { return Planner(seed).Make(); }

std::vector<PollOptions> FaultPlan::PollChoices() {
  return {{.mode = Polling::kBlocking, .batch = 1},
          {.mode = Polling::kBlocking, .batch = 32},
          {.mode = Polling::kAdaptive, .spin = absl::Microseconds(10), .batch = 3}};
}

}  // namespace darpc::test
