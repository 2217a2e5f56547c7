// The commands that show nodes: ls and stat.

#include <utility>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "services/namenode/cli/commands.h"
#include "services/namenode/cli/format.h"
#include "services/namenode/cli/result_printer.h"
#include "services/namenode/cli/walk.h"
#include "services/namenode/common/path.h"

namespace namenode::commands {
namespace {

std::string Modified(const Attributes& node, const char* format) {
  return absl::FormatTime(format, absl::FromUnixNanos(node.modified_ns()), absl::UTCTimeZone());
}

void PrintAttributes(const std::string& path, const Attributes& node) {
  absl::PrintF("path: %s\ntype: %s\nid: %d\n", ForStdout(path), TypeName(node), node.id());
  if (IsDirectory(node)) {
    absl::PrintF("entries: %d\n", node.entries());
  } else {
    absl::PrintF("size: %d\n", node.size());
  }
  absl::PrintF("modified: %s\n", Modified(node, "%Y-%m-%dT%H:%M:%E9SZ"));
}

void PrintLine(const std::string& name, const Attributes& node, const Flags& flags) {
  if (flags.long_listing) {
    absl::PrintF("%c %12d %s ", IsDirectory(node) ? 'd' : '-',
                 IsDirectory(node) ? node.entries() : node.size(),
                 Modified(node, "%Y-%m-%dT%H:%M:%SZ"));
  }
  absl::PrintF("%s\n", ForStdout(name));
}

}  // namespace

void List(Session& session, const Paths& paths, const Flags& flags) {
  ResultPrinter results(session);
  std::vector<std::pair<std::string, Attributes>> files;
  Paths directories;
  results.ForEach(paths, [&](const std::string& text) {
    const absl::StatusOr<Path> path = Path::Parse(text);
    if (!path.ok()) return path.status();
    const absl::StatusOr<Attributes> node = session.client().Stat(text).Get();
    if (!node.ok()) return node.status();
    // The path is normalised, so that spare slashes cannot push a descendant's path over the limit.
    if (IsDirectory(*node)) {
      directories.push_back(path->ToString());
    } else {
      files.emplace_back(path->ToString(), *node);
    }
    return absl::OkStatus();
  });

  const auto show = [&](const std::string& path, const std::string& name, const Attributes& node) {
    session.json() ? results.Add(NodeJson(path, node)) : PrintLine(name, node, flags);
  };
  if (!files.empty()) results.BeginParagraph();
  for (const auto& [path, node] : files) show(path, path, node);

  const bool headings = !session.json() && (flags.recursive || paths.size() > 1);
  Paths stack(directories.rbegin(), directories.rend());
  while (!stack.empty() && !session.stopped()) {
    const std::string directory = std::move(stack.back());
    stack.pop_back();
    results.BeginParagraph();
    if (headings) absl::PrintF("%s:\n", ForStdout(directory));
    Paths below;
    session.Check(ForEachEntry(session, directory, [&](const Entry& entry) {
      std::string path = JoinPath(directory, entry.name());
      show(path, entry.name(), entry.attributes());
      if (flags.recursive && IsDirectory(entry.attributes())) below.push_back(std::move(path));
    }));
    stack.insert(stack.end(), below.rbegin(), below.rend());
  }
}

void Stat(Session& session, const Paths& paths) {
  ResultPrinter results(session);
  results.ForEach(paths, [&](const std::string& path) {
    const absl::StatusOr<Attributes> node = session.client().Stat(path).Get();
    if (!node.ok()) return node.status();
    results.BeginParagraph();
    session.json() ? results.Add(NodeJson(path, *node)) : PrintAttributes(path, *node);
    return absl::OkStatus();
  });
}

}  // namespace namenode::commands
