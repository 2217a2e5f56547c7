#include "services/namenode/cli/format.h"

#include <unistd.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "src/program/printable.h"

namespace namenode {

const char* DivergenceName(Divergence divergence) {
  if (divergence == DIVERGENCE_NONE) return "none";
  return divergence == DIVERGENCE_NAMESPACE ? "namespace" : "history";
}

std::string ForStdout(const std::string& name) {
  static const bool terminal = isatty(STDOUT_FILENO) != 0;
  if (!terminal || darpc::program::Printable(name) == name) return name;
  return darpc::program::Quoted(name);
}

std::string FormatBytes(uint64_t bytes) {
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024; amount /= 1024) ++unit;
  return absl::StrFormat("%.1f %s", amount, kUnits[unit]);
}

std::string FormatBytes(const Amount& amount) {
  return amount.blocks() > 0 && amount.bytes() == 0 ? "unknown" : FormatBytes(amount.bytes());
}

std::string FormatId(uint64_t id) { return absl::StrFormat("%016x", id); }

std::string DatanodeName(const Datanode& datanode) {
  if (datanode.address().empty()) return FormatId(datanode.id());
  return darpc::program::Printable(datanode.address());
}

JsonObject NodeJson(const std::string& path, const Attributes& node) {
  JsonObject json;
  json.Text("path", path).Text("name", path.substr(path.rfind('/') + 1));
  json.Text("type", TypeName(node)).Number("id", node.id()).Number("size", node.size());
  json.Number("entries", node.entries()).Number("modified_ns", node.modified_ns());
  return json;
}

}  // namespace namenode
