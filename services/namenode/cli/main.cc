// darpc-fs: works with the files and directories of a NameNode.

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "darpc/namenode/client.h"
#include "services/namenode/cli/bench/bench.h"
#include "services/namenode/cli/commands.h"
#include "services/namenode/common/protocol.h"
#include "src/program/program.h"

namespace namenode {
namespace {

namespace program = ::darpc::program;

// The options and commands of the program, and the values that parsing gives them.
class CommandLine {
 public:
  explicit CommandLine(program::Program& self) : self_(self) {
    CLI::App& app = self.app();
    app.add_option("--namenode", address_,
                   "HOST:PORT for the fastest transport that works; or put rdma://, shm:// or "
                   "tcp:// first. "
                   "Several NameNodes go in one list, with commas between them")
        ->type_name("ADDRESS")
        ->capture_default_str();
    program::AddSecurityOptions(app, client_.channel);
    program::AddRdmaOptions(app, client_.channel.link);
    program::AddDurationOption(app, "--timeout", client_.timeout,
                               "The longest wait for one call or transfer, from 1ms to 1h");
    app.add_flag("--json", json_, "Print the results as JSON");
    app.require_subcommand(1);
    app.fallthrough();  // These may follow the command.
    DeclareNameCommands();
    DeclareDataCommands();
    DeclareOperatorCommands();
    DeclareBench();
  }

  // Runs the command that was parsed, and returns the status to exit with.
  int Run() {
    if (client_.timeout < absl::Milliseconds(1) || client_.timeout > absl::Hours(1)) {
      return self_.Exit(absl::InvalidArgumentError("--timeout must be from 1ms to 1h"));
    }
    if (self_.app().count("--timeout") > 0) {
      client_.channel.connect_timeout = client_.timeout;
      client_.channel.liveness_timeout = std::max(client_.timeout, absl::Milliseconds(10));
    }
    const Output output = json_ ? Output::kJson : Output::kText;
    const std::string name = self_.app().get_subcommands().front()->get_name();
    if (name == "bench") {
      bench_.storage_class = flags_.storage_class;
      bench_.replicas = flags_.replicas;
      return self_.Exit(bench::Run(address_, client_, bench_, output));
    }
    const absl::StatusOr<Client> client = Client::Connect(address_, client_);
    if (!client.ok()) return self_.Exit(client.status());
    Session session(*client, output, [this](const absl::Status& error) { Report(error); });
    actions_.at(name)(session);
    session.Finish();
    return session.errors() > 0 ? program::kExitFailed : self_.Exit(absl::OkStatus());
  }

 private:
  using Action = std::function<void(Session& session)>;

  // The prefix DATA_LOSS lets scripts recognise lost data.
  void Report(const absl::Status& error) const {
    if (!absl::IsDataLoss(error)) return self_.Report(error);
    self_.Report(absl::DataLossError(absl::StrCat("DATA_LOSS: ", error.message())));
  }

  CLI::App& Declare(const std::string& name, const std::string& summary, Action action) {
    actions_[name] = std::move(action);
    return *self_.app().add_subcommand(name, summary);
  }

  CLI::Option* AddPaths(CLI::App& command, const std::string& help) {
    return command.add_option("PATH", paths_, help)->type_name("");
  }

  static void AddOperand(CLI::App& command, const std::string& name, std::string& value,
                         const std::string& help) {
    command.add_option(name, value, help)->type_name("")->required();
  }

  void AddStorageOptions(CLI::App& command) {
    command
        .add_option("--replicas", flags_.replicas,
                    "How many copies to keep; by default 3 on disk and 1 in memory")
        ->check(CLI::Range(1, kMaxReplicas))
        ->type_name("N");
    const auto store = [this](const std::string& name) {
      flags_.storage_class = name == "disk" ? STORAGE_CLASS_DISK : STORAGE_CLASS_MEMORY;
    };
    command.add_option_function<std::string>("--class", store, "Use only datanodes of this kind")
        ->check(CLI::IsMember({"memory", "disk"}))
        ->type_name("CLASS");
  }

  void DeclareNameCommands() {
    CLI::App& mkdir = Declare("mkdir", "Make directories",
                              [this](Session& run) { commands::Mkdir(run, paths_, flags_); });
    mkdir.add_flag("-p,--parents", flags_.parents, "Make missing parents; accept what exists");
    AddPaths(mkdir, "The directories")->required();

    CLI::App& touch = Declare("touch", "Make empty files, or set their time",
                              [this](Session& run) { commands::Touch(run, paths_); });
    AddPaths(touch, "The files")->required();

    CLI::App& ls = Declare("ls", "List directories, a name a line",
                           [this](Session& run) { commands::List(run, paths_, flags_); });
    ls.add_flag("-R,--recursive", flags_.recursive, "Also list every directory below");
    ls.add_flag("-l,--long", flags_.long_listing, "Also print the type, size and time");
    AddPaths(ls, "What to list; / if none");

    CLI::App& stat =
        Declare("stat", "Print attributes", [this](Session& run) { commands::Stat(run, paths_); });
    AddPaths(stat, "The files or directories")->required();

    CLI::App& mv = Declare("mv", "Rename, or move into a directory", [this](Session& run) {
      commands::Move(run, {paths_.begin(), paths_.end() - 1}, paths_.back());
    });
    AddPaths(mv, "The sources, then the destination")->required()->expected(-2);

    CLI::App& rm = Declare("rm", "Remove files and empty directories",
                           [this](Session& run) { commands::Remove(run, paths_, flags_); });
    rm.add_flag("-r,-R,--recursive", flags_.recursive, "Also remove everything below");
    AddPaths(rm, "What to remove")->required();
  }

  void DeclareDataCommands() {
    CLI::App& put = Declare("put", "Store a local file or tree",
                            [this](Session& run) { commands::Put(run, local_, path_, flags_); });
    put.add_flag("-r,-R,--recursive", flags_.recursive, "Copy a tree");
    put.add_flag("-L,--dereference", flags_.follow_links,
                 "Follow the symbolic links in a tree, even those that lead out of it");
    AddStorageOptions(put);
    AddOperand(put, "LOCAL", local_, "What to store; - for stdin");
    AddOperand(put, "PATH", path_, "Its new path, or a directory to put it in");

    CLI::App& get = Declare("get", "Fetch a file or tree",
                            [this](Session& run) { commands::Get(run, path_, local_, flags_); });
    get.add_flag("-r,-R,--recursive", flags_.recursive, "Copy a tree");
    AddOperand(get, "PATH", path_, "What to fetch");
    AddOperand(get, "LOCAL", local_, "Its new path, or a directory to put it in; - for stdout");

    CLI::App& cp = Declare("cp", "Copy a file or tree within the store",
                           [this](Session& run) { commands::Copy(run, source_, path_, flags_); });
    cp.add_flag("-r,-R,--recursive", flags_.recursive, "Copy a tree");
    AddStorageOptions(cp);
    AddOperand(cp, "SOURCE", source_, "What to copy");
    AddOperand(cp, "PATH", path_, "Its new path, or a directory to put it in");

    CLI::App& cat = Declare("cat", "Write files to stdout",
                            [this](Session& run) { commands::Cat(run, paths_); });
    AddPaths(cat, "The files")->required();

    CLI::App& replicate =
        Declare("replicate", "Set how many copies files have, and wait for them",
                [this](Session& run) { commands::Replicate(run, paths_, flags_); });
    replicate.add_flag("-r,-R,--recursive", flags_.recursive, "Also every file below");
    replicate.add_option("N", flags_.replicas, "The number of copies")
        ->check(CLI::Range(1, kMaxReplicas))
        ->type_name("")
        ->required();
    AddPaths(replicate, "The files")->required();
  }

  void DeclareOperatorCommands() {
    Declare("df", "Print the space of each datanode", commands::Df);

    CLI::App& locate = Declare("locate", "Print the blocks of files, and their datanodes",
                               [this](Session& run) { commands::Locate(run, paths_); });
    AddPaths(locate, "The files")->required();

    CLI::App& fsck = Declare("fsck", "Compare the namespace with the datanodes",
                             [this](Session& run) { commands::Fsck(run, flags_); });
    fsck.add_flag("--verify", flags_.verify, "Also read every copy of every file");

    CLI::App& discard =
        Declare("discard", "Delete the blocks that this NameNode does not know",
                [this](Session& run) { commands::Discard(run, datanodes_, flags_); });
    discard.add_flag("--yes", flags_.confirmed, "Do not ask for a confirmation");
    discard.add_option("DATANODE", datanodes_, "Their addresses or ids; all if none")
        ->type_name("");

    CLI::App& retire =
        Declare("retire", "Move all blocks off a datanode, so that it can be stopped",
                [this](Session& run) { commands::Retire(run, datanode_, flags_); });
    retire.add_flag("--yes", flags_.confirmed, "Go on even if too few hosts remain for all copies");
    retire.add_flag("--cancel", flags_.cancel, "Put it back in service instead");
    AddOperand(retire, "DATANODE", datanode_, "Its address or id");

    CLI::App& forget = Declare("forget", "Give up a dead datanode, and copy its blocks again now",
                               [this](Session& run) { commands::Forget(run, datanode_, flags_); });
    forget.add_flag("--yes", flags_.confirmed, "Go on even if it has the last copy of a block");
    AddOperand(forget, "DATANODE", datanode_, "Its address or id");

    Declare("rebalance", "Move blocks from fuller datanodes to emptier ones", commands::Rebalance);

    CLI::App& backup = Declare("backup", "Save the namespace, without the files' data",
                               [this](Session& run) { commands::Backup(run, local_); });
    AddOperand(backup, "LOCAL", local_, "The file to write");
  }

  void DeclareBench() {
    CLI::App& bench = *self_.app().add_subcommand("bench", "Measure lookups, creates or I/O");
    bench
        .add_option(
            "MODE", bench_.subject,
            "lookup, create, write, read, random-write, random-read or flush; or a path, for a "
            "summary of its lookups; / if none")
        ->type_name("");
    bench.add_option("--seconds", bench_.seconds, "How long to measure; 0.001 to 3600")
        ->type_name("S")
        ->capture_default_str();
    bench
        .add_option_function<int>(
            "--depth", [this](int depth) { bench_.depth = depth; },
            "Operations in flight on each core: by default 64, 16 for random and 4 for sequential "
            "I/O")
        ->check(CLI::Range(1, 1024));
    program::AddCoresOption(bench, bench_.cores);
    bench.add_option("--nodes", bench_.nodes, "The files in the tree of lookup")
        ->check(CLI::Range(1, 100'000'000))
        ->capture_default_str();
    program::AddSizeOption(bench, "--size", bench_.size, "The bytes that I/O ranges over");
    program::AddSizeOption(bench, "--io-size", bench_.io_size, "The bytes of one random I/O");
    AddStorageOptions(bench);
    bench.add_option("--dir", bench_.dir, "Where to work; lookup reuses a tree that is there")
        ->type_name("PATH");
    bench.add_flag("--keep", bench_.keep, "Leave what was made");
  }

  program::Program& self_;
  std::map<std::string, Action> actions_;

  std::string address_{kDefaultAddress};
  ClientOptions client_;
  bool json_ = false;
  commands::Paths paths_ = {"/"};
  std::vector<std::string> datanodes_;
  std::string datanode_;
  std::string source_;
  std::string path_;
  std::string local_;
  commands::Flags flags_;
  bench::Options bench_;
};

}  // namespace
}  // namespace namenode

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws only for a mistake in a declaration.
int main(int argc, char** argv) {
  darpc::program::Program self(
      "darpc-fs", "Works with the files and directories of a NameNode.",
      "darpc-fs put -r photos /photos\n"
      "darpc-fs --namenode rdma://192.0.2.1:9060 --key-file cluster.key ls -R /photos");
  namenode::CommandLine command_line(self);
  if (const std::optional<int> status = self.Parse(argc, argv)) return *status;
  return command_line.Run();
}
