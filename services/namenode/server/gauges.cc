#include "services/namenode/server/gauges.h"

#include <map>
#include <string>

#include "absl/strings/str_format.h"
#include "services/namenode/common/messages.h"

namespace namenode {

std::vector<darpc::program::Gauge> GaugesOf(const std::optional<Usage>& usage) {
  std::vector<darpc::program::Gauge> gauges;
  const auto add = [&gauges](const char* name, const char* help, uint64_t value,
                             const std::map<std::string, std::string>& labels = {}) {
    gauges.push_back({std::string("namenode_") + name, help, labels, static_cast<double>(value)});
  };
  add("leader", "1 if this NameNode leads, and 0 if it stands by.", usage.has_value() ? 1 : 0);
  if (!usage.has_value()) return gauges;
  add("files", "Files in the namespace.", usage->files());
  add("directories", "Directories in the namespace.", usage->directories());

  const BlockHealth& blocks = usage->block_health();
  add("blocks_lost", "Blocks with no good copy.", blocks.lost());
  add("blocks_unavailable", "Blocks that are only on datanodes that are down.",
      blocks.unavailable());
  add("blocks_short_of_copies", "Blocks with too few copies in reach.", blocks.short_of_copies());
  add("blocks_awaiting_hosts", "Blocks that need more hosts.", blocks.awaiting_hosts());
  add("blocks_repairing", "Blocks that are being copied, checked or trimmed.", blocks.repairing());

  std::map<std::string, uint64_t> in_state = {
      {"diverged", 0}, {"down", 0}, {"live", 0}, {"retired", 0}, {"retiring", 0}};
  for (const Datanode& datanode : usage->datanodes()) {
    ++in_state[StateName(datanode)];
    const std::map<std::string, std::string> labels = {
        {"id", absl::StrFormat("%016x", datanode.id())},
        {"address", datanode.address()},
        {"host", datanode.host()},
        {"class", ClassName(datanode.storage_class())}};
    add("datanode_up", "1 unless the datanode is down.", IsDown(datanode) ? 0 : 1, labels);
    add("datanode_capacity_bytes", "The datanode's capacity.", datanode.capacity(), labels);
    add("datanode_used_bytes", "What the datanode's blocks take.", datanode.used(), labels);
    add("datanode_discardable_blocks", "Blocks that only darpc-fs discard frees.",
        datanode.discardable().blocks(), labels);
  }
  for (const auto& [state, count] : in_state) {
    add("datanodes", "Datanodes in each state.", count, {{"state", state}});
  }
  return gauges;
}

}  // namespace namenode
