#include "services/namenode/cli/copy.h"

#include <memory>

#include "services/namenode/cli/interruption.h"
#include "services/namenode/cli/json.h"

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

void FinishCopy(Session& session) {
  Progress& progress = session.progress();
  progress.Stop();
  if (!session.json()) return;
  JsonObject json;
  json.Number("files", progress.files.load()).Number("directories", progress.directories.load());
  json.Number("bytes", progress.bytes.load()).Number("errors", session.errors()).Print();
}

}  // namespace namenode
