// The command backup.

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "absl/strings/str_format.h"
#include "services/namenode/cli/commands.h"
#include "services/namenode/cli/format.h"
#include "services/namenode/cli/interruption.h"
#include "services/namenode/cli/staged_file.h"
#include "services/namenode/common/file.h"
#include "services/namenode/common/path.h"

namespace namenode::commands {
namespace {

absl::Status DownloadBackup(Session& session, const LocalFile& to) {
  ReadBackupRequest request;
  for (bool more = true; more; request.set_piece(request.piece() + 1)) {
    const absl::StatusOr<ReadBackupReply> piece = GetUnlessInterrupted(
        session.namenode().ReadBackup(request, session.client().call_options()));
    if (!piece.ok()) return piece.status();
    if (absl::Status written = to.Write(piece->data()); !written.ok()) return written;
    session.progress().bytes += piece->data().size();
    more = piece->more();
  }
  return absl::OkStatus();
}

// An earlier backup under the same name stays until the new one is complete and synced.
absl::Status SaveBackup(Session& session, const std::filesystem::path& local) {
  if (!local.has_filename() || local == kStandardStream) {
    return absl::InvalidArgumentError("cannot back up to " + QuotePath(local.native()) +
                                      ": give the name of a file");
  }
  const std::string parent = local.parent_path();
  const absl::StatusOr<LocalFile> directory =
      LocalFile::Open(AT_FDCWD, parent.empty() ? "." : parent, O_PATH | O_DIRECTORY, parent);
  if (!directory.ok()) return directory.status();

  const DeferredInterruption deferred;  // A signal waits until the staged file is gone.
  umask(~kFileMode & ACCESSPERMS);      // The backup is as private as the store.
  const auto staged = StagedFile::Create(*directory, local.filename());
  if (!staged.ok()) return staged.status();
  PublishedFiles published;
  absl::Status saved = DownloadBackup(session, (*staged)->file());
  if (saved.ok()) saved = (*staged)->Publish(published);
  return saved.ok() ? directory->SyncEntries() : saved;
}

}  // namespace

void Backup(Session& session, const std::string& local) {
  session.progress().Start("saved");
  if (!session.Check(SaveBackup(session, local))) return;
  session.progress().Stop();
  const uint64_t bytes = session.progress().bytes;
  if (session.json()) return JsonObject().Number("bytes", bytes).Print();
  absl::PrintF("saved the namespace in %s (%s); the files' data is not in it\n", QuotePath(local),
               FormatBytes(bytes));
}

}  // namespace namenode::commands
