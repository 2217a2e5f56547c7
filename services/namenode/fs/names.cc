// The commands that change names: mkdir, touch, mv and rm.

#include "services/namenode/fs/commands.h"
#include "services/namenode/fs/format.h"
#include "services/namenode/fs/results.h"
#include "services/namenode/path.h"

namespace namenode::commands {
namespace {

void MakeEach(Session& session, const Paths& paths,
              darpc::Future<Attributes> (Client::*make)(std::string_view) const) {
  Results results(session);
  results.ForEach(paths, [&](const std::string& path) {
    const absl::StatusOr<Attributes> node = (session.client().*make)(path).Get();
    if (node.ok()) results.Add(NodeJson(path, *node));
    return node.status();
  });
}

absl::Status CheckHoldsSeveral(const Client& client, const std::string& destination) {
  const absl::StatusOr<Attributes> node = client.Stat(destination).Get();
  if (!node.ok() || IsDirectory(*node)) return node.status();
  return absl::FailedPreconditionError("cannot move several paths to " + Show(destination) +
                                       ": it is a file, not a directory");
}

}  // namespace

void Mkdir(Session& session, const Paths& paths, const Flags& flags) {
  MakeEach(session, paths, flags.parents ? &Client::MkdirWithParents : &Client::Mkdir);
}

void Touch(Session& session, const Paths& paths) { MakeEach(session, paths, &Client::Touch); }

void Move(Session& session, const Paths& sources, const std::string& destination) {
  Results results(session);
  if (sources.size() > 1 && !session.Check(CheckHoldsSeveral(session.client(), destination))) {
    return;
  }
  results.ForEach(sources, [&](const std::string& source) {
    absl::Status moved = session.client().Move(source, destination).Get();
    if (moved.ok()) results.Add(JsonObject().Text("path", source));
    return moved;
  });
}

void Remove(Session& session, const Paths& paths, const Flags& flags) {
  const Client& client = session.client();
  Results results(session);
  results.ForEach(paths, [&](const std::string& path) {
    absl::Status removed =
        (flags.recursive ? client.RemoveRecursively(path) : client.Remove(path)).Get();
    if (removed.ok()) results.Add(JsonObject().Text("path", path));
    return removed;
  });
}

}  // namespace namenode::commands
