// The commands that show where data is: df and locate.

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "services/namenode/cli/commands.h"
#include "services/namenode/cli/format.h"
#include "services/namenode/cli/inventory.h"
#include "services/namenode/cli/result_printer.h"
#include "services/namenode/common/messages.h"

namespace namenode::commands {
namespace {

uint64_t FreeBytes(const Datanode& datanode) {
  return datanode.live() && !datanode.retiring()
             ? datanode.capacity() - std::min(datanode.used(), datanode.capacity())
             : 0;
}

// A datanode that is down adds its used bytes and its blocks, but no free space.
struct Space {
  uint64_t capacity = 0;
  uint64_t used = 0;
  uint64_t free = 0;
  uint64_t blocks = 0;

  Space& Add(const Datanode& datanode) {
    capacity += datanode.capacity();
    used += datanode.used();
    free += FreeBytes(datanode);
    blocks += datanode.blocks();
    return *this;
  }

  void AddTo(JsonObject& json) const {
    json.Number("capacity", capacity).Number("used", used).Number("free", free);
    json.Number("blocks", blocks);
  }
};

JsonObject DatanodeJson(const Datanode& datanode) {
  JsonObject json;
  json.Text("id", FormatId(datanode.id())).Text("address", datanode.address());
  json.Text("host", datanode.host()).Text("class", ClassName(datanode.storage_class()));
  json.Flag("live", datanode.live());
  return json;
}

void PrintUsageJson(const Usage& usage) {
  std::vector<JsonObject> datanodes;
  Space total;
  for (const Datanode& datanode : usage.datanodes()) {
    JsonObject& json = datanodes.emplace_back(DatanodeJson(datanode));
    Space().Add(datanode).AddTo(json);
    json.Text("divergence", DivergenceName(datanode.divergence()));
    json.Number("discardable_blocks", datanode.discardable().blocks());
    json.Number("discardable_bytes", datanode.discardable().bytes());
    json.Text("state", StateName(datanode));
    total.Add(datanode);
  }
  JsonObject json;
  json.Text("namespace", FormatId(usage.namespace_id())).Number("files", usage.files());
  json.Number("directories", usage.directories()).Number("clients", usage.clients());
  json.Number("leases", usage.leases());
  total.AddTo(json);
  json.Array("datanodes", datanodes).Text("leader", usage.leader());
  const BlockHealth& blocks = usage.block_health();
  json.Number("lost_blocks", blocks.lost()).Number("unavailable_blocks", blocks.unavailable());
  json.Number("blocks_short_of_copies", blocks.short_of_copies());
  json.Number("blocks_awaiting_hosts", blocks.awaiting_hosts());
  json.Number("blocks_repairing", blocks.repairing()).Print();
}

void PrintWhatIsKept(const Datanode& datanode) {
  const bool has_diverged = datanode.divergence() != DIVERGENCE_NONE;
  if (has_diverged && datanode.has_discardable()) {
    absl::PrintF(
        "%s %s, so first check that the NameNode has the right store\n", DatanodeName(datanode),
        datanode.divergence() == DIVERGENCE_NAMESPACE ? "has blocks of another namespace"
                                                      : "has seen changes that this store lacks");
  }
  if (datanode.has_discardable()) {
    absl::PrintF("%s keeps %s (%s) that no file has%s%s\n", DatanodeName(datanode),
                 Count(datanode.discardable().blocks(), "block", "blocks"),
                 FormatBytes(datanode.discardable()), has_diverged ? "; " : ". ",
                 has_diverged ? "see darpc-fs discard" : kOrphansAdvice);
  } else if (has_diverged) {
    absl::PrintF(
        "%s has worked for another copy of this store; if this copy is the right one, run darpc-fs "
        "discard, which has no block to delete there\n",
        DatanodeName(datanode));
  }
}

void PrintBlockHealth(const Usage& usage) {
  const BlockHealth& blocks = usage.block_health();
  for (const std::string& problem : DescribeProblems(blocks)) {
    absl::PrintF("%s; darpc-fs fsck names the files\n", problem);
  }
  if (blocks.awaiting_hosts() > 0) {
    absl::PrintF(
        "%s fewer copies than asked for until more hosts join (%d with disks, %d with memory)\n",
        Count(blocks.awaiting_hosts(), "block has", "blocks have"),
        CountHosts(usage, STORAGE_CLASS_DISK), CountHosts(usage, STORAGE_CLASS_MEMORY));
  }
  if (blocks.repairing() > 0) {
    absl::PrintF("%s being repaired\n", Count(blocks.repairing(), "block is", "blocks are"));
  }
}

void PrintUsageText(const Usage& usage) {
  const auto print_row = [](const char* kind, const char* state, const Space& space,
                            const std::string& name) {
    absl::PrintF("%-7s %-8s %10s %10s %10s %9d  %s\n", kind, state, FormatBytes(space.capacity),
                 FormatBytes(space.used), FormatBytes(space.free), space.blocks, name);
  };
  absl::PrintF("CLASS   STATE      CAPACITY       USED       FREE    BLOCKS  DATANODE\n");
  Space total;
  for (const Datanode& datanode : usage.datanodes()) {
    print_row(ClassName(datanode.storage_class()), StateName(datanode), Space().Add(datanode),
              DatanodeName(datanode) + " on " + darpc::Printable(datanode.host()));
    total.Add(datanode);
  }
  print_row("total", "", total, Count(usage.datanodes_size(), "datanode", "datanodes"));
  absl::PrintF("%s, %s, %s, %s\n", Count(usage.files(), "file", "files"),
               Count(usage.directories(), "directory", "directories"),
               Count(usage.clients(), "client", "clients"),
               Count(usage.leases(), "lease", "leases"));
  PrintBlockHealth(usage);
  for (const Datanode& datanode : usage.datanodes()) PrintWhatIsKept(datanode);
}

// Returns the datanode of each copy, and whether the copy is bad.
std::vector<std::pair<Datanode, bool>> DescribeCopies(const LocateReply& file, const Block& block) {
  const std::vector<DatanodeId> ids = CopiesOf(block);
  std::vector<std::pair<Datanode, bool>> copies;
  copies.reserve(ids.size());
  for (const DatanodeId id : ids) {
    copies.emplace_back(DatanodeWithId(file.datanodes(), id),
                        copies.size() + block.bad_copies() >= ids.size());
  }
  return copies;
}

JsonObject LocationJson(const std::string& path, const LocateReply& file) {
  std::vector<JsonObject> blocks;
  for (const Block& block : file.blocks()) {
    JsonObject& json = blocks.emplace_back();
    json.Number("id", block.id()).Text("id_text", absl::StrCat(block.id()));
    json.Number("offset", block.offset()).Number("length", block.length());
    json.Object("datanode",
                DatanodeJson(DatanodeWithId(file.datanodes(), DatanodeId{block.datanode_id()})));
    std::vector<JsonObject> copies;
    for (const auto& [datanode, is_bad] : DescribeCopies(file, block)) {
      copies.emplace_back(DatanodeJson(datanode)).Flag("bad", is_bad);
    }
    json.Array("copies", copies);
  }
  JsonObject node = NodeJson(path, file.attributes());
  node.Array("blocks", blocks).Number("replicas", file.replicas());
  return node;
}

void PrintLocation(const std::string& path, const LocateReply& file) {
  absl::PrintF("%s: %s in %s%s\n", ForStdout(path),
               Count(file.attributes().size(), "byte", "bytes"),
               Count(file.blocks_size(), "block", "blocks"),
               file.replicas() > 0 ? ", set to " + Count(file.replicas(), "copy", "copies") : "");
  if (file.blocks().empty()) return;
  absl::PrintF("        OFFSET   LENGTH                BLOCK  CLASS   STATE     DATANODE\n");
  for (const Block& block : file.blocks()) {
    const auto print_row = [&block](const char* kind, const char* state, const std::string& name) {
      absl::PrintF("%14d %8d %20d  %-7s %-8s  %s\n", block.offset(), block.length(), block.id(),
                   kind, state, name);
    };
    if (block.datanode_id() == 0) print_row("", "lost", "none");
    for (const auto& [datanode, is_bad] : DescribeCopies(file, block)) {
      print_row(ClassName(datanode.storage_class()), is_bad ? "bad" : StateName(datanode),
                DatanodeName(datanode));
    }
  }
}

}  // namespace

void Df(Session& session) {
  const absl::StatusOr<Usage> usage = session.client().GetUsage().Get();
  if (!session.Check(usage.status())) return;
  session.json() ? PrintUsageJson(*usage) : PrintUsageText(*usage);
}

void Locate(Session& session, const Paths& paths) {
  ResultPrinter results(session);
  results.ForEach(paths, [&](const std::string& path) {
    const absl::StatusOr<LocateReply> file = session.client().Locate(path).Get();
    if (!file.ok()) return file.status();
    results.BeginParagraph();
    session.json() ? results.Add(LocationJson(path, *file)) : PrintLocation(path, *file);
    return absl::OkStatus();
  });
}

}  // namespace namenode::commands
