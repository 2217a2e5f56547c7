// namenode-rpc: serves a namespace from memory.

#include <optional>
#include <string>
#include <utility>

#include "services/namenode/connection_log.h"
#include "services/namenode/protocol.h"
#include "services/namenode/service.h"
#include "services/namenode/tree.h"
#include "tools/program/program.h"

int main(int argc, char** argv) {
  namespace program = ::darpc::program;
  program::Program self("namenode-rpc",
                        "Serves a tree of directories and files, which it keeps in memory.",
                        "namenode-rpc --listen rdma://192.0.2.1:9060 --cores 0,2-3");
  std::string address(namenode::kDefaultAddress);
  darpc::ServerOptions options;
  program::AddListenOption(self.app(), address);
  program::AddCoresOption(self.app(), options.cores);
  program::AddPollingOption(self.app(), options.poll.mode);
  if (const std::optional<int> status = self.Parse(argc, argv)) return *status;

  program::SetLogThreshold(darpc::LogLevel::kInfo);
  options.hooks = namenode::LogConnections(program::Log);
  namenode::Tree tree;
  namenode::NameNodeService service(tree);
  return self.Exit(program::Serve(address, {&service}, std::move(options)));
}
