// datanode-rpc: keeps blocks for a NameNode.

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <string>

#include "CLI/CLI.hpp"
#include "darpc/pinned_memory.h"
#include "services/namenode/common/protocol.h"
#include "services/namenode/datanode/datanode.h"
#include "src/program/program.h"
#include "src/program/storage_options.h"

namespace namenode {
namespace {

namespace program = ::darpc::program;

// How long start-up waits for an unreachable NameNode before it prints its address.
constexpr absl::Duration kWaitForNameNode = absl::Seconds(3);

void AddDataNodeOptions(CLI::App& app, DataNodeOptions& options) {
  app.add_option("--namenode", options.namenode,
                 "The NameNode to work for, or several with commas between them")
      ->type_name("ADDRESS")
      ->capture_default_str();
  program::AddSizeOption(app, "--capacity", options.capacity,
                         "How much to store, such as 4GiB; required")
      ->default_str("");
  app.add_option("--advertise", options.advertise,
                 "Where clients reach it, if not at --listen. Port 0 is the port that it binds")
      ->type_name("ADDRESS");
  app.add_option("--host", options.host,
                 "This machine's name, for keeping a block's copies apart; else the host name")
      ->type_name("NAME");
  program::AddSizeOption(app, "--repair-rate", options.repair_rate,
                         "The most bytes a second that it copies from other datanodes, or checks");
  program::AddDurationOption(app, "--scrub-interval", options.scrub_interval,
                             "The time in which it reads every block once, to find damage");
}

// By default darpc pins at most a quarter of the memory, but here the operator has asked for more.
void PrepareMemory(uint64_t capacity) {
  const uint64_t memory = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  if (capacity > memory) {
    program::Log(darpc::LogLevel::kWarning, "--capacity is more than this machine's memory");
  }
  rlimit limit = {};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0) return;
  const uint64_t usual = darpc::PinnedMemoryInUse().budget;
  const uint64_t wanted = usual + std::min(capacity, memory) / 8 * 9;
  darpc::SetPinnedMemoryBudget(std::clamp<uint64_t>(limit.rlim_cur / 16 * 15, usual, wanted));
}

// The datanode is the NameNode's client with the key, certificate and transports that it serves
// with.
void ShareSettings(const darpc::ServerOptions& server, darpc::ChannelOptions& client) {
  if (!server.keys.empty()) client.key = server.keys.front();
  client.link.traffic_class = server.link.traffic_class;
  if (!server.tls.has_value()) return;
  client.transports = server.transports;
  darpc::ClientTls& tls = client.tls.has_value() ? *client.tls : client.tls.emplace();
  tls.certificate_file = server.tls->certificate_file;
  tls.private_key_file = server.tls->private_key_file;
}

absl::Status Run(program::ServerSettings settings, DataNodeOptions options) {
  ShareSettings(settings.options, options.channel);
  options.log = program::Log;
  if (options.data_dir.empty()) PrepareMemory(options.capacity);
  const absl::StatusOr<std::unique_ptr<DataNode>> opened = DataNode::Open(std::move(options));
  if (!opened.ok()) return opened.status();
  DataNode& datanode = **opened;

  settings.options.hooks = datanode.hooks();
  settings.options.link.bulk_slot_size = kBulkSlotSize;
  settings.options.health = absl::UnavailableError("it is starting");
  const auto started = [&datanode](darpc::Server& server) {
    datanode.Start(server);
    if (!datanode.AwaitInService(kWaitForNameNode)) datanode.AwaitFirstAttempt();
    return absl::OkStatus();
  };
  return program::Serve(settings, datanode.services(),
                        {.started = started, .stopped = [&datanode] { datanode.Stop(); }});
}

}  // namespace
}  // namespace namenode

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws only for a mistake in a declaration.
int main(int argc, char** argv) {
  namespace program = ::darpc::program;
  program::Program self("datanode-rpc",
                        "Keeps the blocks of a NameNode's files, in memory or on disk.",
                        "datanode-rpc --listen 192.0.2.2:9061 --namenode 192.0.2.1:9060 "
                        "--key-file cluster.key --capacity 16GiB --data-dir /var/lib/datanode");
  program::ServerSettings settings = {.listen = "127.0.0.1:9061"};
  namenode::DataNodeOptions options = {.namenode = std::string(namenode::kDefaultAddress)};
  program::AddServerOptions(self.app(), settings);
  program::AddServerVerificationOptions(self.app(), options.channel.tls);
  program::StorageOptions storage(self.app(), "the blocks");
  namenode::AddDataNodeOptions(self.app(), options);
  if (const std::optional<int> status = self.Parse(argc, argv)) return *status;
  const absl::StatusOr<std::string> data_dir = storage.DataDir();
  if (!data_dir.ok()) return self.Exit(data_dir.status());
  options.data_dir = *data_dir;

  program::SetLogThreshold(darpc::LogLevel::kInfo);
  return self.Exit(namenode::Run(std::move(settings), std::move(options)));
}
