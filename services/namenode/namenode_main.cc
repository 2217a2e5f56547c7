// namenode-rpc: serves a namespace from memory.

#include <optional>
#include <string>

#include "services/namenode/connection_log.h"
#include "services/namenode/protocol.h"
#include "services/namenode/service.h"
#include "services/namenode/tree.h"
#include "tools/program/program.h"

int main(int argc, char** argv) {
  namespace program = ::darpc::program;
  program::Program self(
      "namenode-rpc", "Serves a tree of directories and files, which it keeps in memory.",
      "namenode-rpc --listen rdma://192.0.2.1:9060 --key-file cluster.key --cores 0,2-3");
  program::ServerSettings settings = {.listen = std::string(namenode::kDefaultAddress)};
  program::AddServerOptions(self.app(), settings);
  if (const std::optional<int> status = self.Parse(argc, argv)) return *status;

  program::SetLogThreshold(darpc::LogLevel::kInfo);
  settings.options.hooks = namenode::LogConnections(program::Log);
  namenode::Tree tree;
  namenode::NameNodeService service(tree);
  return self.Exit(program::Serve(settings, {&service}));
}
