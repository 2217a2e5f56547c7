// The commands that have the NameNode move copies, and then wait for it: replicate, retire, forget
// and rebalance. The NameNode goes on by itself if the first three are interrupted.

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "services/namenode/cli/commands.h"
#include "services/namenode/cli/format.h"
#include "services/namenode/cli/inventory.h"
#include "services/namenode/cli/result_printer.h"
#include "services/namenode/cli/walk.h"
#include "services/namenode/common/path.h"

namespace namenode::commands {
namespace {

constexpr absl::Duration kRepairPollPause = absl::Milliseconds(50);
constexpr int kTimeoutsWithoutProgress = 3;

// A pass can leave a little to do, since it judges each block only once.
constexpr int kMaxRebalancePasses = 8;

// Polls the NameNode while its datanodes repair blocks, and shows their progress.
class RepairWatcher {
 public:
  using IsDone = absl::FunctionRef<absl::StatusOr<bool>(const Usage& usage)>;

  RepairWatcher(Session& session, const Usage& before)
      : session_(session), bytes_repaired_(before.block_health().bytes_repaired()) {
    session_.progress().Start("copied or checked");
  }

  // Gives up once no repair has finished for several timeouts.
  absl::Status Await(IsDone is_done) {
    const absl::Duration limit =
        kTimeoutsWithoutProgress * session_.client().call_options().timeout;
    for (absl::Time deadline = absl::Now() + limit;; absl::SleepFor(kRepairPollPause)) {
      const absl::StatusOr<Usage> usage = session_.client().GetUsage().Get();
      if (!usage.ok()) return usage.status();
      const uint64_t now = usage->block_health().bytes_repaired();
      if (const uint64_t before = std::exchange(bytes_repaired_, now); now != before) {
        session_.progress().bytes += now > before ? now - before : now;  // A new run counts afresh.
        deadline = absl::Now() + limit;
      }
      const absl::StatusOr<bool> done = is_done(*usage);
      if (!done.ok() || *done) return done.status();
      if (absl::Now() < deadline) continue;
      return absl::FailedPreconditionError(absl::StrCat(
          "nothing has been copied for ", absl::FormatDuration(limit),
          ", as when datanodes are down or full, or a block has no good copy; see darpc-fs df and "
          "darpc-fs fsck. The NameNode keeps trying"));
    }
  }

 private:
  Session& session_;
  uint64_t bytes_repaired_;
};

// A datanode with a new disk has the address of its predecessor, so `prefer_down` decides.
absl::StatusOr<Datanode> FindDatanode(const Usage& usage, const std::string& name,
                                      bool prefer_down) {
  std::vector<Datanode> found;
  for (const Datanode& datanode : usage.datanodes()) {
    if (AnswersTo(datanode, name)) found.push_back(datanode);
  }
  if (found.empty()) return NoSuchDatanodeError(name);
  if (found.size() > 1) {
    std::erase_if(found, [=](const Datanode& datanode) { return IsDown(datanode) != prefer_down; });
  }
  if (found.size() == 1) return found.front();
  return absl::FailedPreconditionError("several datanodes have had the address " + QuotePath(name) +
                                       "; give an id from darpc-fs df --json");
}

void PrintOutcome(Session& session, const Datanode& datanode, const char* state,
                  const std::string& text) {
  session.progress().Stop();
  if (!session.json()) return static_cast<void>(std::puts(text.c_str()));
  JsonObject json;
  json.Text("id", FormatId(datanode.id())).Text("address", datanode.address());
  json.Text("state", state).Print();
}

// Returns how many copies each of the file's blocks can have on these datanodes, and whether they
// all have exactly that many in reach.
std::pair<uint32_t, bool> CountCopies(const LocateReply& file, const Usage& usage) {
  std::pair<uint32_t, bool> result = {file.replicas(), true};
  for (const Block& block : file.blocks()) {
    std::vector<DatanodeId> copies = CopiesOf(block);
    copies.resize(copies.size() - std::min<size_t>(block.bad_copies(), copies.size()));
    const auto in_reach = std::ranges::count_if(
        copies, [&](DatanodeId id) { return !IsDown(DatanodeWithId(file.datanodes(), id)); });
    const StorageClass storage_class =
        DatanodeWithId(file.datanodes(), DatanodeId{block.datanode_id()}).storage_class();
    result.first = std::min(file.replicas(), std::max(CountHosts(usage, storage_class), 1U));
    result.second &= std::cmp_equal(in_reach, result.first);
  }
  return result;
}

absl::Status ForEachFileIn(Session& session, const std::string& path, const Attributes& node,
                           absl::FunctionRef<absl::Status(const std::string& file)> visit) {
  if (!IsDirectory(node)) return visit(path);
  return ForEachEntry(session, path, [&](const Entry& entry) {
    session.Check(ForEachFileIn(session, JoinPath(path, entry.name()), entry.attributes(), visit));
  });
}

absl::Status RetireDatanode(Session& session, const std::string& name, const Flags& flags) {
  const absl::StatusOr<Usage> usage = session.client().GetUsage().Get();
  if (!usage.ok()) return usage.status();
  const absl::StatusOr<Datanode> datanode = FindDatanode(*usage, name, /*prefer_down=*/false);
  if (!datanode.ok()) return datanode.status();
  RetireRequest request;
  request.set_datanode_id(datanode->id());
  request.set_cancel(flags.cancel);
  request.set_accept_fewer_copies(flags.confirmed);
  absl::Status status =
      session.namenode().Retire(request, session.client().call_options()).Get().status();
  if (!status.ok()) return status;
  if (flags.cancel) {
    PrintOutcome(session, *datanode, "live", DatanodeName(*datanode) + " takes blocks again");
    return status;
  }
  status = RepairWatcher(session, *usage).Await([&](const Usage& now) {
    return DatanodeWithId(now.datanodes(), DatanodeId{datanode->id()}).held_blocks() == 0;
  });
  if (!status.ok()) return status;
  PrintOutcome(session, *datanode, "retired",
               DatanodeName(*datanode) + " is retired; you may stop it");
  return status;
}

absl::Status ForgetDatanode(Session& session, const std::string& name, const Flags& flags) {
  const absl::StatusOr<Usage> usage = session.client().GetUsage().Get();
  if (!usage.ok()) return usage.status();
  const absl::StatusOr<Datanode> datanode = FindDatanode(*usage, name, /*prefer_down=*/true);
  if (!datanode.ok()) return datanode.status();
  ForgetRequest request;
  request.set_datanode_id(datanode->id());
  request.set_accept_loss(flags.confirmed);
  absl::Status status =
      session.namenode().Forget(request, session.client().call_options()).Get().status();
  if (!status.ok()) return status;

  std::vector<std::string> problems;
  status = RepairWatcher(session, *usage).Await([&](const Usage& now) {
    problems = DescribeProblems(now.block_health());
    if (const uint64_t blocks = now.block_health().awaiting_hosts(); blocks > 0)
      problems.push_back(Count(blocks, "block needs", "blocks need") +
                         " more hosts for all copies");
    return !now.block_health().is_counting() && now.block_health().repairing() == 0;
  });
  if (!status.ok()) return status;
  PrintOutcome(
      session, *datanode, "forgotten",
      absl::StrCat(DatanodeName(*datanode), " is forgotten; ",
                   problems.empty() ? "every block has its copies"
                                    : absl::StrJoin(problems, ", ") + "; see darpc-fs df"));
  return status;
}

// Adds what it moves to `moved`, and returns when the pass's last moves have begun. A pass
// that moves nothing fails if that is because of an obstacle.
absl::Status RunRebalancePass(Session& session, RepairWatcher& watcher, Amount& moved) {
  RebalanceRequest request;
  std::string obstacle;
  const uint64_t moved_before = moved.blocks();
  return watcher.Await([&](const Usage& /*usage*/) -> absl::StatusOr<bool> {
    for (;;) {
      const absl::StatusOr<RebalanceReply> reply =
          session.namenode().Rebalance(request, session.client().call_options()).Get();
      if (!reply.ok()) return reply.status();
      if (reply->busy()) return false;
      moved.set_blocks(moved.blocks() + reply->moving().blocks());
      moved.set_bytes(moved.bytes() + reply->moving().bytes());
      if (!reply->obstacle().empty()) obstacle = reply->obstacle();
      if (reply->last() == 0) break;
      request.set_after(reply->last());
    }
    if (obstacle.empty() || moved.blocks() > moved_before) return true;
    return absl::FailedPreconditionError(absl::StrCat(
        "stopped after moving ", Count(moved.blocks(), "block", "blocks"), ": ", obstacle));
  });
}

}  // namespace

// All the files are set first, so that their repairs overlap.
void Replicate(Session& session, const Paths& paths, const Flags& flags) {
  const Client& client = session.client();
  ResultPrinter results(session);
  const absl::StatusOr<Usage> before = client.GetUsage().Get();
  if (!session.Check(before.status())) return;
  Paths files;
  results.ForEach(paths, [&](const std::string& path) {
    const absl::StatusOr<Attributes> node = client.Stat(path).Get();
    if (!node.ok()) return node.status();
    if (IsDirectory(*node) && !flags.recursive) {
      return absl::FailedPreconditionError("cannot replicate " + QuotePath(path) +
                                           ": it is a directory; use replicate -r");
    }
    return ForEachFileIn(session, path, *node, [&](const std::string& file) {
      absl::Status set = client.SetReplicas(file, flags.replicas).Get();
      if (set.ok()) files.push_back(file);
      return set;
    });
  });

  uint64_t awaiting_hosts = 0;
  auto next = files.begin();
  const auto check_files = [&](const Usage& usage) {
    for (; next != files.end() && !session.stopped(); ++next) {
      const absl::StatusOr<LocateReply> file = client.Locate(*next).Get();
      if (absl::IsNotFound(file.status()) || !session.Check(file.status())) continue;
      const auto [copies, has_them] = CountCopies(*file, usage);
      if (!has_them) return false;
      if (copies < file->replicas()) ++awaiting_hosts;
      ++session.progress().files;
      results.Add(JsonObject().Text("path", *next).Number("copies", copies));
    }
    return true;
  };
  session.Check(RepairWatcher(session, *before).Await(check_files));
  session.progress().Stop();
  if (awaiting_hosts == 0 || session.json()) return;
  absl::PrintF("%s fewer than %d copies until more hosts join\n",
               Count(awaiting_hosts, "file has", "files have"), flags.replicas);
}

void Retire(Session& session, const std::string& name, const Flags& flags) {
  session.Check(RetireDatanode(session, name, flags));
}

void Forget(Session& session, const std::string& name, const Flags& flags) {
  session.Check(ForgetDatanode(session, name, flags));
}

void Rebalance(Session& session) {
  const absl::StatusOr<Usage> before = session.client().GetUsage().Get();
  if (!session.Check(before.status())) return;
  RepairWatcher watcher(session, *before);
  Amount moved;
  for (int pass = 0; pass < kMaxRebalancePasses; ++pass) {
    const uint64_t moved_before = moved.blocks();
    if (!session.Check(RunRebalancePass(session, watcher, moved))) return;
    if (moved.blocks() > moved_before) continue;
    session.progress().Stop();
    if (session.json())
      return JsonObject().Number("blocks", moved.blocks()).Number("bytes", moved.bytes()).Print();
    absl::PrintF("balanced, after moving %s (%s)\n", Count(moved.blocks(), "block", "blocks"),
                 FormatBytes(moved.bytes()));
    return;
  }
  session.Check(
      absl::AbortedError("blocks keep moving, as under heavy writing; run it again later"));
}

}  // namespace namenode::commands
