// namenode-rpc: serves a namespace.

#include <malloc.h>
#include <sys/resource.h>

#include <optional>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "services/namenode/common/identity.h"
#include "services/namenode/common/mutex.h"
#include "services/namenode/server/gauges.h"
#include "services/namenode/server/namenode.h"
#include "services/namenode/server/restore.h"
#include "src/program/program.h"
#include "src/program/storage_options.h"

namespace namenode {
namespace {

namespace program = ::darpc::program;

// Passes the NameNode's health on to the server's health service, even if it changes before the
// server starts. Any thread may call it.
class Health {
 public:
  void Attach(darpc::Server* server) {
    const MutexLock lock(mutex_);
    server_ = server;
    Publish();
  }

  void Set(const NameNodeHealth& health) {
    const MutexLock lock(mutex_);
    health_ = health;
    Publish();
  }

 private:
  void Publish() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (server_ == nullptr) return;
    server_->SetHealth(health_.server);
    server_->SetHealth(health_.datanodes, "namenode.Registry");
  }

  Mutex mutex_;
  darpc::Server* server_ ABSL_GUARDED_BY(mutex_) = nullptr;
  NameNodeHealth health_ ABSL_GUARDED_BY(mutex_);
};

// The command line's values that are not yet in the form of NameNodeOptions.
struct Arguments {
  absl::Duration lease_term = absl::FromChrono(NameNodeOptions().lease_term);
  absl::Duration repair_after = absl::FromChrono(NameNodeOptions().repair_after);
  absl::Duration leader_timeout = absl::FromChrono(NameNodeOptions().leader_timeout);
  std::optional<std::string> restore_from;
};

void AddNameNodeOptions(CLI::App& app, NameNodeOptions& options, Arguments& arguments) {
  const auto allow = [&options](const std::vector<std::string>& subnets) {
    for (const std::string& text : subnets) {
      const absl::StatusOr<Subnet> subnet = Subnet::Parse(text);
      if (!subnet.ok())
        throw CLI::ValidationError("--allow", std::string(subnet.status().message()));
      options.admission.allow.push_back(*subnet);
    }
  };
  app.add_option_function<std::vector<std::string>>(
         "--allow", allow, "Let in only clients and datanodes from these subnets")
      ->delimiter(',')
      ->type_name("CIDR");
  app.add_option("--max-clients", options.admission.max_clients, "Turn further clients away")
      ->check(CLI::Range(1, 16000))
      ->capture_default_str();
  program::AddSizeOption(app, "--max-namespace-size", options.max_namespace_size,
                         "Refuse new files once the namespace takes this much memory")
      ->default_str("about half of the memory");
  program::AddDurationOption(app, "--lease-term", arguments.lease_term,
                             "How long a silent writer keeps its file, from 100ms to 1h");
  program::AddDurationOption(app, "--repair-after", arguments.repair_after,
                             "How long a datanode may be down before its blocks are copied again");
  program::AddDurationOption(app, "--leader-timeout", arguments.leader_timeout,
                             "How long a leader may be silent before a standby takes over");
  app.add_option_function<std::string>(
         "--restore-from", [&arguments](const std::string& text) { arguments.restore_from = text; },
         "Fill the empty store from a backup, a data directory or a PostgreSQL URL, and exit")
      ->type_name("SOURCE")
      ->configurable(false);  // As a setting, it would make every later start fail.
}

absl::Status SetTimes(const Arguments& arguments, NameNodeOptions& options) {
  absl::Status status;
  const auto within = [&status](absl::Duration value, absl::Duration least, absl::Duration most,
                                const char* option) {
    if (value < least || value > most) {
      status.Update(absl::InvalidArgumentError(absl::StrCat(option, " must be from ",
                                                            absl::FormatDuration(least), " to ",
                                                            absl::FormatDuration(most))));
    }
    return absl::ToChronoMilliseconds(value);
  };
  options.lease_term =
      within(arguments.lease_term, absl::Milliseconds(100), absl::Hours(1), "--lease-term");
  options.repair_after =
      within(arguments.repair_after, absl::ZeroDuration(), absl::Hours(8760), "--repair-after");
  options.leader_timeout =
      within(arguments.leader_timeout, absl::Milliseconds(500), absl::Hours(1), "--leader-timeout");
  return status;
}

absl::Status Run(program::ServerSettings settings, NameNodeOptions options,
                 const Arguments& arguments) {
  if (absl::Status valid = SetTimes(arguments, options); !valid.ok()) return valid;
  options.name = darpc::Printable(absl::StrCat(settings.listen, " on ", ThisHostName()));
  options.log = program::Log;
  if (arguments.restore_from.has_value()) return Restore(*arguments.restore_from, options);

  Health health;
  options.cores = settings.options.cores.size();
  options.on_health = [&health](const NameNodeHealth& now) { health.Set(now); };
  const absl::StatusOr<std::unique_ptr<NameNode>> namenode = NameNode::Open(std::move(options));
  if (!namenode.ok()) return namenode.status();

  settings.options.hooks = (*namenode)->hooks();
  const auto started = [&health](darpc::Server& server) {
    health.Attach(&server);
    return absl::OkStatus();
  };
  return program::Serve(settings, (*namenode)->services(),
                        {.started = started,
                         .stopping = [&namenode] { (*namenode)->StopChores(); },
                         .stopped = [&health] { health.Attach(nullptr); },
                         .gauges = [&namenode] { return GaugesOf((*namenode)->usage()); }});
}

}  // namespace
}  // namespace namenode

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws only for a mistake in a declaration.
int main(int argc, char** argv) {
  namespace program = ::darpc::program;
  program::Program self(
      "namenode-rpc", "Serves a tree of directories and files, whose data is on datanodes.",
      "namenode-rpc --listen 192.0.2.1:9060 --key-file cluster.key --data-dir /var/lib/namenode");
  program::ServerSettings settings = {.listen = std::string(namenode::kDefaultAddress)};
  namenode::NameNodeOptions options;
  namenode::Arguments arguments;
  program::AddServerOptions(self.app(), settings);
  program::StorageOptions storage(self.app(), "the namespace");
  storage.AddStoreOption(self.app());
  namenode::AddNameNodeOptions(self.app(), options, arguments);
  if (const std::optional<int> status = self.Parse(argc, argv)) return *status;
  const absl::StatusOr<std::string> data_dir = storage.DataDir();
  if (!data_dir.ok()) return self.Exit(data_dir.status());
  options.data_dir = *data_dir;
  options.store_url = storage.store_url();

  // Otherwise glibc keeps the nodes of a removed directory in its fast bins, and stalls a later
  // allocation to merge them all at once.
  mallopt(M_MXFAST, 0);
  // Each further arena reserves 64 MiB of address space, which `ulimit -v` counts.
  if (rlimit limit = {}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
    mallopt(M_ARENA_MAX, 1);
  program::SetLogThreshold(darpc::LogLevel::kInfo);
  return self.Exit(namenode::Run(std::move(settings), std::move(options), arguments));
}
