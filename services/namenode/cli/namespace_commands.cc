// The commands that change names: mkdir, touch, mv and rm.

#include <map>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "services/namenode/cli/commands.h"
#include "services/namenode/cli/format.h"
#include "services/namenode/cli/result_printer.h"
#include "services/namenode/cli/walk.h"
#include "services/namenode/common/path.h"

namespace namenode::commands {
namespace {

void MakeEach(Session& session, const Paths& paths,
              darpc::Future<Attributes> (Client::*make)(std::string_view) const) {
  ResultPrinter results(session);
  results.ForEach(paths, [&](const std::string& path) {
    const absl::StatusOr<Attributes> node = (session.client().*make)(path).Get();
    if (node.ok()) results.Add(NodeJson(path, *node));
    return node.status();
  });
}

absl::Status CheckIsDirectory(const Client& client, const std::string& destination) {
  const absl::StatusOr<Attributes> node = client.Stat(destination).Get();
  if (!node.ok() || IsDirectory(*node)) return node.status();
  return absl::FailedPreconditionError("cannot move several paths to " + QuotePath(destination) +
                                       ": it is a file, not a directory");
}

// Moves several sources into one directory, and lets none of them replace another.
class MoveIntoDirectory {
 public:
  MoveIntoDirectory(const Client& client, const Paths& sources, const Path& directory)
      : client_(client), directory_(JoinPath(directory.ToString(), "")) {
    for (const std::string& source : sources) {
      const absl::StatusOr<Path> path = Path::Parse(source);
      if (path.ok() && TargetOf(*path) == path->ToString())
        sources_[TargetOf(*path)] = path->ToString();
    }
  }

  absl::Status operator()(const std::string& source) {
    const absl::StatusOr<Path> path = Path::Parse(source);
    if (!path.ok()) return path.status();
    const std::string target = TargetOf(*path);
    if (const auto other = sources_.find(target);
        other != sources_.end() && other->second != path->ToString()) {
      return absl::AlreadyExistsError(absl::StrCat(
          "cannot move ", QuotePath(source), " to ", QuotePath(target), ": it would replace ",
          QuotePath(other->second), ", another source of this command; give it another name"));
    }
    absl::Status moved = client_.Move(source, directory_).Get();
    if (moved.ok() || IsNoResponse(moved)) sources_[target] = path->ToString();
    return moved;
  }

 private:
  std::string TargetOf(const Path& source) const {
    return JoinPath(directory_, source.depth() > 0 ? source.last_name() : "");
  }

  const Client& client_;
  // It ends in a slash, so that no file takes its place if somebody removes it meanwhile.
  const std::string directory_;
  std::map<std::string, std::string> sources_;  // The sources that may be there, by target.
};

}  // namespace

void Mkdir(Session& session, const Paths& paths, const Flags& flags) {
  MakeEach(session, paths, flags.parents ? &Client::MkdirWithParents : &Client::Mkdir);
}

void Touch(Session& session, const Paths& paths) { MakeEach(session, paths, &Client::Touch); }

void Move(Session& session, const Paths& sources, const std::string& destination) {
  const Client& client = session.client();
  ResultPrinter results(session);
  std::optional<MoveIntoDirectory> move_into;
  if (sources.size() > 1) {
    const absl::StatusOr<Path> directory = Path::Parse(destination);
    if (!session.Check(directory.ok() ? CheckIsDirectory(client, destination) : directory.status()))
      return;
    move_into.emplace(client, sources, *directory);
  }
  results.ForEach(sources, [&](const std::string& source) {
    absl::Status moved = move_into ? (*move_into)(source) : client.Move(source, destination).Get();
    if (moved.ok()) results.Add(JsonObject().Text("path", source));
    return moved;
  });
}

void Remove(Session& session, const Paths& paths, const Flags& flags) {
  const Client& client = session.client();
  ResultPrinter results(session);
  results.ForEach(paths, [&](const std::string& path) {
    absl::Status removed =
        (flags.recursive ? client.RemoveRecursively(path) : client.Remove(path)).Get();
    if (removed.ok()) results.Add(JsonObject().Text("path", path));
    return removed;
  });
}

}  // namespace namenode::commands
