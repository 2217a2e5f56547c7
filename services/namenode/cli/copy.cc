#include "services/namenode/cli/copy.h"

#include <memory>

#include "services/namenode/cli/format.h"
#include "services/namenode/cli/interruption.h"
#include "services/namenode/cli/json.h"
#include "services/namenode/cli/walk.h"
#include "services/namenode/common/path.h"

namespace namenode {

absl::Status Upload(Session& session, const LocalFile& from, const std::string& path,
                    const WriteOptions& options) {
  constexpr size_t kPieceBytes = 256 << 10;
  absl::StatusOr<FileWriter> writer = session.client().OpenWriter(path, options).Get();
  if (!writer.ok()) return writer.status();
  const auto piece = std::make_unique_for_overwrite<char[]>(kPieceBytes);
  for (;;) {
    const absl::StatusOr<size_t> count = from.Read({piece.get(), kPieceBytes});
    if (!count.ok()) return count.status();
    if (*count == 0) return writer->Close().Get().status();
    if (absl::Status sent = writer->Write({piece.get(), *count}).Get(); !sent.ok()) return sent;
    session.progress().bytes += *count;
  }
}

absl::Status Download(Session& session, const std::string& path,
                      absl::FunctionRef<absl::Status(std::string_view piece)> take) {
  absl::StatusOr<FileReader> reader = GetUnlessInterrupted(session.client().OpenReader(path));
  if (!reader.ok()) return reader.status();
  for (;;) {
    const absl::StatusOr<darpc::Buffer> piece = GetUnlessInterrupted(reader->Next());
    if (!piece.ok() || piece->empty()) return piece.status();
    if (absl::Status taken = take(piece->text()); !taken.ok()) return taken;
    session.progress().bytes += piece->size();
  }
}

absl::Status MakeOrFindDirectory(const Client& client, const std::string& path) {
  absl::Status made = client.Mkdir(path).Get().status();
  if (!absl::IsAlreadyExists(made)) return made;
  const absl::StatusOr<Attributes> node = client.Stat(path).Get();
  if (!node.ok() || IsDirectory(*node)) return node.status();
  return absl::FailedPreconditionError("cannot put a directory at " + QuotePath(path) +
                                       ": a file is there; remove it");
}

absl::StatusOr<std::string> RemoteTarget(const Client& client, std::optional<std::string_view> name,
                                         const std::string& target) {
  const absl::StatusOr<Path> path = Path::Parse(target);
  if (!path.ok()) return path.status();
  const absl::StatusOr<Attributes> node = client.Stat(target).Get();
  if (!node.ok() && !absl::IsNotFound(node.status())) return node.status();
  if (!node.ok() || !IsDirectory(*node)) {
    return path->wants_directory() ? JoinPath(path->ToString(), "") : path->ToString();
  }
  if (name.has_value()) return JoinPath(path->ToString(), *name);
  return absl::FailedPreconditionError("cannot put stdin into the directory " + QuotePath(target) +
                                       ": it has no name; add one to the path");
}

void FinishCopy(Session& session) {
  Progress& progress = session.progress();
  progress.Stop();
  if (!session.json()) return;
  JsonObject json;
  json.Number("files", progress.files.load()).Number("directories", progress.directories.load());
  json.Number("bytes", progress.bytes.load()).Number("errors", session.errors()).Print();
}

}  // namespace namenode
