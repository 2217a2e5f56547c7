#include "services/namenode/fs/commands.h"

#include <unistd.h>

#include <cstdio>
#include <string_view>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "services/namenode/path.h"
#include "tools/program/printable.h"

namespace namenode {
namespace {

// A pipe or a file gets the exact bytes. A terminal gets them quoted if they could mislead it.
std::string ForStdout(const std::string& name) {
  static const bool terminal = isatty(STDOUT_FILENO) != 0;
  if (!terminal || darpc::program::Printable(name) == name) return name;
  return darpc::program::Quoted(name);
}

bool IsDirectory(const Attributes& attributes) { return attributes.type() == NODE_TYPE_DIRECTORY; }

void PrintAttributes(const std::string& path, const Attributes& attributes) {
  absl::PrintF("path: %s\ntype: %s\nid: %d\n", ForStdout(path),
               IsDirectory(attributes) ? "directory" : "file", attributes.id());
  if (IsDirectory(attributes)) absl::PrintF("entries: %d\n", attributes.entries());
  absl::PrintF("modified: %s\n", absl::FormatTime("%Y-%m-%dT%H:%M:%E9SZ",
                                                  absl::FromUnixNanos(attributes.modified_ns()),
                                                  absl::UTCTimeZone()));
}

// Puts an empty line between blocks of output.
class Blocks {
 public:
  void Begin() {
    if (std::exchange(begun_, true)) std::putchar('\n');
  }

 private:
  bool begun_ = false;
};

}  // namespace

void Commands::Mkdir(const Paths& paths, bool parents) {
  ForEach(paths, [&](const std::string& path) {
    return (parents ? client_.MkdirWithParents(path) : client_.Mkdir(path)).status();
  });
}

void Commands::Touch(const Paths& paths) {
  ForEach(paths, [&](const std::string& path) { return client_.Touch(path).status(); });
}

void Commands::List(const Paths& paths, bool recursive) {
  Paths files;
  Paths directories;
  ForEach(paths, [&](const std::string& path) {
    const absl::StatusOr<Attributes> attributes = client_.Stat(path);
    if (!attributes.ok()) return attributes.status();
    // Spare slashes go, so that they cannot push a descendant's path over the limit.
    (IsDirectory(*attributes) ? directories : files).push_back(Path::Parse(path)->ToString());
    return absl::OkStatus();
  });

  Blocks blocks;
  if (!files.empty()) blocks.Begin();
  for (const std::string& path : files) absl::PrintF("%s\n", ForStdout(path));

  Paths stack(directories.rbegin(), directories.rend());
  while (!stack.empty() && !out_of_reach_) {
    const std::string path = std::move(stack.back());
    stack.pop_back();
    blocks.Begin();
    if (recursive || paths.size() > 1) absl::PrintF("%s:\n", ForStdout(path));
    const Paths below = PrintDirectory(path, recursive);
    stack.insert(stack.end(), below.rbegin(), below.rend());
  }
}

Commands::Paths Commands::PrintDirectory(const std::string& path, bool recursive) {
  const std::string prefix = path == "/" ? path : path + '/';
  Paths below;
  Check(client_.List(path, [&](const Entry& entry) {
    absl::PrintF("%s\n", ForStdout(entry.name()));
    if (recursive && IsDirectory(entry.attributes())) below.push_back(prefix + entry.name());
  }));
  return below;
}

void Commands::Stat(const Paths& paths) {
  Blocks blocks;
  ForEach(paths, [&](const std::string& path) {
    const absl::StatusOr<Attributes> attributes = client_.Stat(path);
    if (!attributes.ok()) return attributes.status();
    blocks.Begin();
    PrintAttributes(path, *attributes);
    return absl::OkStatus();
  });
}

void Commands::Move(const Paths& sources, const std::string& destination) {
  if (sources.size() > 1) {
    const absl::StatusOr<Attributes> attributes = client_.Stat(destination);
    if (!Check(attributes.status())) return;
    if (!IsDirectory(*attributes)) {
      Check(absl::FailedPreconditionError("cannot move several paths to " + Show(destination) +
                                          ": it is a file, not a directory"));
      return;
    }
  }
  ForEach(sources, [&](const std::string& source) { return client_.Move(source, destination); });
}

void Commands::Remove(const Paths& paths, bool recursive) {
  ForEach(paths, [&](const std::string& path) {
    return recursive ? client_.RemoveRecursively(path) : client_.Remove(path);
  });
}

bool Commands::Check(const absl::Status& status) {
  if (status.ok()) return true;
  report_(status);
  failed_ = true;
  out_of_reach_ |= absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status);
  return false;
}

void Commands::ForEach(const Paths& paths,
                       absl::FunctionRef<absl::Status(const std::string&)> action) {
  for (const std::string& path : paths) {
    if (out_of_reach_) return;
    Check(action(path));
  }
}

}  // namespace namenode
