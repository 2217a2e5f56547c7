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
  return datanode.live() ? datanode.capacity() - std::min(datanode.used(), datanode.capacity()) : 0;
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

const char* StateName(const Datanode& datanode) {
  if (datanode.divergence() != DIVERGENCE_NONE) return "diverged";
  return datanode.live() ? "live" : "down";
}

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
    total.Add(datanode);
  }
  JsonObject json;
  json.Text("namespace", FormatId(usage.namespace_id())).Number("files", usage.files());
  json.Number("directories", usage.directories()).Number("clients", usage.clients());
  json.Number("leases", usage.leases());
  total.AddTo(json);
  json.Array("datanodes", datanodes).Print();
}

void PrintWhatIsKept(const Datanode& datanode) {
  const bool has_diverged = datanode.divergence() != DIVERGENCE_NONE;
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
              DatanodeName(datanode));
    total.Add(datanode);
  }
  print_row("total", "", total, Count(usage.datanodes_size(), "datanode", "datanodes"));
  absl::PrintF("%s, %s, %s, %s\n", Count(usage.files(), "file", "files"),
               Count(usage.directories(), "directory", "directories"),
               Count(usage.clients(), "client", "clients"),
               Count(usage.leases(), "lease", "leases"));
  for (const Datanode& datanode : usage.datanodes()) PrintWhatIsKept(datanode);
}

JsonObject LocationJson(const std::string& path, const LocateReply& file) {
  std::vector<JsonObject> blocks;
  for (const Block& block : file.blocks()) {
    JsonObject& json = blocks.emplace_back();
    json.Number("id", block.id()).Text("id_text", absl::StrCat(block.id()));
    json.Number("offset", block.offset()).Number("length", block.length());
    json.Object("datanode", DatanodeJson(DatanodeOf(file, block)));
  }
  JsonObject node = NodeJson(path, file.attributes());
  node.Array("blocks", blocks);
  return node;
}

void PrintLocation(const std::string& path, const LocateReply& file) {
  absl::PrintF("%s: %s in %s\n", ForStdout(path), Count(file.attributes().size(), "byte", "bytes"),
               Count(file.blocks_size(), "block", "blocks"));
  if (file.blocks().empty()) return;
  absl::PrintF("        OFFSET   LENGTH                BLOCK  CLASS   STATE     DATANODE\n");
  for (const Block& block : file.blocks()) {
    const Datanode datanode = DatanodeOf(file, block);
    absl::PrintF("%14d %8d %20d  %-7s %-8s  %s\n", block.offset(), block.length(), block.id(),
                 ClassName(datanode.storage_class()), StateName(datanode), DatanodeName(datanode));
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
