#include "services/namenode/cli/bench/bench.h"

#include <algorithm>
#include <cstdio>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "services/namenode/cli/bench/workloads.h"
#include "services/namenode/cli/format.h"
#include "services/namenode/cli/interruption.h"
#include "services/namenode/common/path.h"
#include "services/namenode/common/protocol.h"

namespace namenode::bench {
namespace {

constexpr double kWarmUpShare = 0.1;
constexpr int kSummaryDepth = 64;
constexpr int kMaxSequentialDepth = 64;

bool IsSequential(Mode mode) { return mode == Mode::kWrite || mode == Mode::kRead; }
bool IsRandom(Mode mode) { return mode == Mode::kRandomWrite || mode == Mode::kRandomRead; }
int DefaultDepth(Mode mode) {
  if (mode == Mode::kFlush) return 1;
  return IsSequential(mode) ? 4 : (IsRandom(mode) ? 16 : 64);
}

std::optional<Mode> ModeNamed(std::string_view name) {
  const auto index = static_cast<size_t>(std::ranges::find(kModeNames, name) - kModeNames.begin());
  return index < kModeNames.size() ? std::optional(static_cast<Mode>(index)) : std::nullopt;
}

absl::Status CheckOptions(const Options& options, std::optional<Mode> mode) {
  const auto refuse = [](const auto&... why) {
    return absl::InvalidArgumentError(absl::StrCat(why...));
  };
  // This form also refuses NaN.
  if (!(options.seconds >= 0.001 && options.seconds <= 3600)) {
    return refuse("--seconds must be from 0.001 to 3600");
  }
  if (!mode) {
    if (options.subject.starts_with('/')) return Path::Parse(options.subject).status();
    std::string modes;
    for (const std::string_view name : kModeNames) modes.append(name).append(", ");
    return refuse("cannot measure ", QuotePath(options.subject), ": give ", modes,
                  "or a path from /");
  }
  if (options.size == 0) return refuse("--size must be more than zero");
  if (IsSequential(*mode) && options.depth > kMaxSequentialDepth) {
    return refuse("--depth must be at most ", kMaxSequentialDepth, " for ", options.subject);
  }
  if (*mode == Mode::kFlush && (options.depth > 1 || options.cores.size() > 1)) {
    return refuse("flush has a single writer, so it takes one core and a depth of 1");
  }
  if ((IsRandom(*mode) || *mode == Mode::kFlush) &&
      (options.io_size == 0 ||
       options.io_size > std::min<uint64_t>(options.size, kMaxBlockLength))) {
    return refuse("--io-size must be from 1 byte to 4MiB, and at most --size");
  }
  return options.dir.empty() ? absl::OkStatus() : Path::Parse(options.dir).status();
}

double PerSecond(uint64_t amount, const Measurement& measured) {
  return static_cast<double>(amount) / measured.elapsed.count();
}

double Micros(const Measurement& measured, double fraction) {
  return std::chrono::duration<double, std::micro>(measured.latency->Quantile(fraction)).count();
}

// Prepares, measures and prints one run of `darpc-fs bench`, on the main thread.
class Benchmark {
 public:
  Benchmark(std::vector<Client> clients, std::string transport, const Options& options,
            Output output)
      : clients_(std::move(clients)),
        transport_(std::move(transport)),
        options_(options),
        output_(output) {}

  // Looks up one path, first a call at a time and then pipelined. It changes nothing.
  absl::Status SummarizeLookups() const {
    const absl::StatusOr<Attributes> node = clients_.front().Stat(options_.subject).Get();
    if (!node.ok()) return node.status();
    const LookupTree one = {.root = options_.subject, .ids = {node->id()}};
    const Measurement alone = WarmUpAndMeasure(Lookups(one, 1));
    if (alone.errors > 0) return alone.first_error;
    const int depth = options_.depth.value_or(kSummaryDepth);
    Measurement piped = WarmUpAndMeasure(Lookups(one, depth));
    if (piped.errors > 0) return piped.first_error;

    if (output_ == Output::kJson) {
      *piped.latency = *alone.latency;
      ToJson("stat", depth, piped).Print();
      return absl::OkStatus();
    }
    absl::PrintF("transport: %s\n", transport_);
    absl::PrintF("stat latency: p50 %.2f us, p99 %.2f us (%d calls, one at a time)\n",
                 Micros(alone, 0.5), Micros(alone, 0.99), alone.calls);
    absl::PrintF("stat rate: %.0f calls/s (%d calls, up to %d in flight)\n",
                 PerSecond(piped.calls, piped), piped.calls, depth);
    return absl::OkStatus();
  }

  absl::Status RunMode(Mode mode) const {
    const DeferredInterruption deferred;  // A signal waits for the clean-up.
    Workspace workspace(clients_.front());
    absl::Status outcome = PrepareAndMeasure(mode, workspace);
    if (!options_.keep) outcome.Update(workspace.RemoveAll());
    return outcome;
  }

 private:
  absl::Status PrepareAndMeasure(Mode mode, Workspace& workspace) const {
    absl::StatusOr<std::string> directory = options_.dir;
    absl::StatusOr<bool> is_new = true;
    if (!options_.dir.empty()) is_new = workspace.EnsureDirectory(options_.dir);
    if (!is_new.ok()) return is_new.status();
    if (options_.dir.empty() || (mode != Mode::kLookup && mode != Mode::kFlush && !*is_new)) {
      directory = workspace.MakeUniqueDirectory(options_.dir.empty() ? "/" : options_.dir);
    }
    if (!directory.ok()) return directory.status();
    if (options_.keep) absl::FPrintF(stderr, "darpc-fs: keeping %s\n", QuotePath(*directory));

    const int depth = options_.depth.value_or(DefaultDepth(mode));
    const absl::StatusOr<Workload> workload = Prepare(mode, workspace, *directory, *is_new, depth);
    if (!workload.ok()) return workload.status();
    const Measurement measured = WarmUpAndMeasure(*workload);
    if (!Interrupted()) Print(depth, measured);
    return measured.first_error;
  }

  absl::StatusOr<Workload> Prepare(Mode mode, Workspace& workspace, const std::string& directory,
                                   bool is_new, int depth) const {
    switch (mode) {
      case Mode::kCreate:
        return Creates(directory, depth);
      case Mode::kWrite:
        return Writes(directory, depth, options_);
      case Mode::kRead:
        return Reads(workspace.client(), directory, depth, options_);
      case Mode::kRandomWrite:
        return RandomWrites(directory, depth, options_);
      case Mode::kRandomRead:
        return RandomReads(workspace.client(), directory, depth, options_);
      case Mode::kFlush:
        return Flushes(workspace, directory, options_);
      case Mode::kLookup:
        break;
    }
    absl::StatusOr<LookupTree> tree = BuildLookupTree(workspace, directory, is_new, options_.nodes);
    if (!tree.ok()) return tree.status();
    return Lookups(*std::move(tree), depth);
  }

  Measurement WarmUpAndMeasure(const Workload& workload) const {
    const Seconds duration(options_.seconds);
    Measurement warm_up = Measure(workload, clients_, options_.cores, duration * kWarmUpShare);
    if (warm_up.errors > 0) return warm_up;
    return Measure(workload, clients_, options_.cores, duration);
  }

  JsonObject ToJson(const std::string& mode, int depth, const Measurement& measured) const {
    JsonObject json;
    json.Text("mode", mode).Text("transport", transport_).Number("depth", depth);
    json.Number("threads", clients_.size()).Number("calls", measured.calls);
    json.Number("errors", measured.errors)
        .Decimal("calls_per_s", PerSecond(measured.calls, measured));
    json.Decimal("bytes_per_s", PerSecond(measured.bytes, measured));
    json.Number("p50_ns", measured.latency->Quantile(0.5).count());
    json.Number("p99_ns", measured.latency->Quantile(0.99).count());
    json.Number("p999_ns", measured.latency->Quantile(0.999).count());
    return json;
  }

  void Print(int depth, const Measurement& measured) const {
    if (output_ == Output::kJson) return ToJson(options_.subject, depth, measured).Print();
    const auto bytes = static_cast<uint64_t>(PerSecond(measured.bytes, measured));
    absl::PrintF(
        "%s over %s, depth %d: %d calls, %d errors, %.0f calls/s%s; p50 %.2f us, p99 %.2f us\n",
        options_.subject, transport_, depth, measured.calls, measured.errors,
        PerSecond(measured.calls, measured), bytes > 0 ? ", " + FormatBytes(bytes) + "/s" : "",
        Micros(measured, 0.5), Micros(measured, 0.99));
  }

  const std::vector<Client> clients_;
  const std::string transport_;
  const Options& options_;
  const Output output_;
};

// Returns text such as "rdma+shm". The datanodes may use other transports than the NameNode.
absl::StatusOr<std::string> TransportsOfData(const Client& client, StorageClass storage_class) {
  const absl::StatusOr<Usage> usage = client.GetUsage().Get();
  if (!usage.ok()) return usage.status();
  std::set<std::string> names;
  for (const Datanode& datanode : usage->datanodes()) {
    if (!datanode.live()) continue;
    if (storage_class != STORAGE_CLASS_ANY && storage_class != datanode.storage_class()) continue;
    const absl::StatusOr<darpc::Channel> channel = client.ChannelTo(datanode);
    if (!channel.ok()) return channel.status();
    channel->WaitForState(darpc::ChannelState::kReady, client.call_options().timeout);
    if (const std::optional<darpc::ConnectionInfo> connection = channel->connection()) {
      names.emplace(darpc::TransportName(connection->transport));
    }
  }
  return absl::StrJoin(names, "+");
}

}  // namespace

absl::Status Run(const std::string& address, const ClientOptions& client, const Options& options,
                 Output output) {
  const std::optional<Mode> mode = ModeNamed(options.subject);
  absl::Status ready = CheckOptions(options, mode);
  // Pin before the library starts its threads, so that they inherit these CPUs.
  if (ready.ok() && !options.cores.empty()) ready = PinTo(options.cores);
  if (!ready.ok()) return ready;

  ClientOptions deep = client;
  deep.channel.queue_depth = std::max(deep.channel.queue_depth, options.depth.value_or(0));
  std::vector<Client> clients;
  do {
    absl::StatusOr<Client> connected = Client::Connect(address, deep);
    if (!connected.ok()) return connected.status();
    clients.push_back(*std::move(connected));
  } while (clients.size() < options.cores.size());
  const std::optional<darpc::ConnectionInfo> connection = clients.front().channel().connection();
  if (!connection) return absl::UnavailableError("cannot measure: the NameNode has gone away");

  absl::StatusOr<std::string> transport = std::string(darpc::TransportName(connection->transport));
  if (mode && (IsSequential(*mode) || IsRandom(*mode))) {
    transport = TransportsOfData(clients.front(), options.storage_class);
  }
  if (!transport.ok()) return transport.status();

  const Benchmark benchmark(std::move(clients), *transport, options, output);
  return mode ? benchmark.RunMode(*mode) : benchmark.SummarizeLookups();
}

}  // namespace namenode::bench
