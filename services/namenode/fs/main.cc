// darpc-fs: works with the files and directories of a NameNode.

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "services/namenode/client.h"
#include "services/namenode/fs/bench.h"
#include "services/namenode/fs/commands.h"
#include "services/namenode/protocol.h"
#include "tools/program/program.h"

namespace namenode {
namespace {

namespace program = ::darpc::program;

struct Arguments {
  std::string address{kDefaultAddress};
  ClientOptions client;
  std::vector<std::string> paths = {"/"};
  bool parents = false;
  bool recursive = false;
  double seconds = 1;
};

void DeclareArguments(CLI::App& app, Arguments& arguments) {
  app.add_option(
         "--namenode", arguments.address,
         "HOST:PORT for the fastest transport that works; or put rdma://, shm:// or tcp:// first")
      ->type_name("ADDRESS")
      ->capture_default_str();
  program::AddKeyOption(app, arguments.client.channel.key);
  app.require_subcommand(1);
  app.fallthrough();  // --namenode and --key-file may follow the command.

  const auto add_paths = [&arguments](CLI::App* command, const char* help) {
    return command->add_option("PATH", arguments.paths, help)->type_name("");
  };

  CLI::App* const mkdir = app.add_subcommand("mkdir", "Make directories");
  mkdir->add_flag("-p,--parents", arguments.parents, "Make missing parents; accept what exists");
  add_paths(mkdir, "The directories")->required();

  CLI::App* const touch = app.add_subcommand("touch", "Make empty files, or set their time");
  add_paths(touch, "The files")->required();

  CLI::App* const ls = app.add_subcommand("ls", "List directories, a name a line");
  ls->add_flag("-R,--recursive", arguments.recursive, "Also list every directory below");
  add_paths(ls, "What to list; / if none");

  CLI::App* const stat = app.add_subcommand("stat", "Print attributes");
  add_paths(stat, "The files or directories")->required();

  CLI::App* const mv = app.add_subcommand("mv", "Rename, or move into a directory");
  add_paths(mv, "The sources, then the destination")->required()->expected(-2);

  CLI::App* const rm = app.add_subcommand("rm", "Remove files and empty directories");
  rm->add_flag("-r,-R,--recursive", arguments.recursive, "Also remove everything below");
  add_paths(rm, "What to remove")->required();

  CLI::App* const bench = app.add_subcommand("bench", "Measure the latency and rate of stat");
  bench->add_option("--seconds", arguments.seconds, "How long to measure each; 0.001 to 3600")
      ->type_name("S")
      ->capture_default_str();
  bench->add_option("PATH", arguments.paths.front(), "What to look up; / if none")->type_name("");
}

void RunFileCommand(const std::string& name, const Arguments& arguments, Commands& commands) {
  const std::vector<std::string>& paths = arguments.paths;
  if (name == "mkdir") commands.Mkdir(paths, arguments.parents);
  if (name == "touch") commands.Touch(paths);
  if (name == "ls") commands.List(paths, arguments.recursive);
  if (name == "stat") commands.Stat(paths);
  if (name == "mv") commands.Move({paths.begin(), paths.end() - 1}, paths.back());
  if (name == "rm") commands.Remove(paths, arguments.recursive);
}

int Run(int argc, char** argv) {
  program::Program self(
      "darpc-fs", "Works with the files and directories of a NameNode.",
      "darpc-fs mkdir -p /data/logs\n"
      "darpc-fs --namenode rdma://192.0.2.1:9060 --key-file cluster.key ls -R /data");
  Arguments arguments;
  DeclareArguments(self.app(), arguments);
  if (const std::optional<int> status = self.Parse(argc, argv)) return *status;
  // CLI::Range would let NaN through.
  if (!(arguments.seconds >= 0.001 && arguments.seconds <= 3600)) {
    return self.Exit(absl::InvalidArgumentError("--seconds must be from 0.001 to 3600"));
  }

  const absl::StatusOr<Client> client = Client::Connect(arguments.address, arguments.client);
  if (!client.ok()) return self.Exit(client.status());

  const std::string name = self.app().get_subcommands().front()->get_name();
  if (name == "bench") {
    const std::chrono::duration<double> duration(arguments.seconds);
    return self.Exit(BenchStat(*client, arguments.paths.front(), duration));
  }
  Commands commands(*client, [&self](const absl::Status& error) { self.Report(error); });
  RunFileCommand(name, arguments, commands);
  return commands.failed() ? program::kExitFailed : self.Exit(absl::OkStatus());
}

}  // namespace
}  // namespace namenode

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws only for a mistake in DeclareArguments.
int main(int argc, char** argv) { return namenode::Run(argc, argv); }
