// namenode-rpc: serves a namespace.

#include <malloc.h>
#include <sys/resource.h>

#include <optional>
#include <string>

#include "CLI/CLI.hpp"
#include "services/namenode/common/mutex.h"
#include "services/namenode/server/namenode.h"
#include "src/program/program.h"
#include "src/program/storage_options.h"

namespace namenode {
namespace {

namespace program = ::darpc::program;

// Reports a failure of the store to the server's health service, even if the store fails before the
// server starts. Any thread may call it.
class Health {
 public:
  void Attach(darpc::Server* server) {
    const MutexLock lock(mutex_);
    server_ = server;
    if (server_ != nullptr) server_->SetHealth(status_);
  }

  void Fail(const absl::Status& why) {
    program::Log(darpc::LogLevel::kError, std::string(why.message()));
    const MutexLock lock(mutex_);
    status_ = why;
    if (server_ != nullptr) server_->SetHealth(status_);
  }

 private:
  Mutex mutex_;
  darpc::Server* server_ ABSL_GUARDED_BY(mutex_) = nullptr;
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
};

void AddNameNodeOptions(CLI::App& app, NameNodeOptions& options, absl::Duration& lease_term) {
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
  program::AddDurationOption(app, "--lease-term", lease_term,
                             "How long a silent writer keeps its file, from 100ms to 1h");
}

absl::Status Run(program::ServerSettings settings, NameNodeOptions options,
                 absl::Duration lease_term) {
  if (lease_term < absl::Milliseconds(100) || lease_term > absl::Hours(1)) {
    return absl::InvalidArgumentError("--lease-term must be from 100ms to 1h");
  }
  Health health;
  options.lease_term = absl::ToChronoMilliseconds(lease_term);
  options.cores = settings.options.cores.size();
  options.log = program::Log;
  options.on_store_failure = [&health](const absl::Status& why) { health.Fail(why); };
  const absl::StatusOr<std::unique_ptr<NameNode>> namenode = NameNode::Open(std::move(options));
  if (!namenode.ok()) return namenode.status();

  settings.options.hooks = (*namenode)->hooks();
  const auto started = [&health](darpc::Server& server) {
    health.Attach(&server);
    return absl::OkStatus();
  };
  return program::Serve(settings, (*namenode)->services(),
                        {.started = started, .stopped = [&health] { health.Attach(nullptr); }});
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
  absl::Duration lease_term = absl::FromChrono(options.lease_term);
  program::AddServerOptions(self.app(), settings);
  program::StorageOptions storage(self.app(), "the namespace");
  namenode::AddNameNodeOptions(self.app(), options, lease_term);
  if (const std::optional<int> status = self.Parse(argc, argv)) return *status;
  const absl::StatusOr<std::string> data_dir = storage.DataDir();
  if (!data_dir.ok()) return self.Exit(data_dir.status());
  options.data_dir = *data_dir;

  // Otherwise glibc keeps the nodes of a removed directory in its fast bins, and stalls a later
  // allocation to merge them all at once.
  mallopt(M_MXFAST, 0);
  // Each further arena reserves 64 MiB of address space, which `ulimit -v` counts.
  if (rlimit limit = {}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
    mallopt(M_ARENA_MAX, 1);
  program::SetLogThreshold(darpc::LogLevel::kInfo);
  return self.Exit(namenode::Run(std::move(settings), std::move(options), lease_term));
}
