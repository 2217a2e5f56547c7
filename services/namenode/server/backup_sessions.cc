#include "services/namenode/server/backup_sessions.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace namenode {
namespace {

// A snapshot keeps the database from freeing old records.
constexpr size_t kMaxBackups = 4;

}  // namespace

absl::Status BackupSessions::Read(darpc::Context& context, const ReadBackupRequest& request,
                                  ReadBackupReply& reply) {
  if (database_ == nullptr) {
    return absl::FailedPreconditionError("the NameNode runs --in-memory, and has no store");
  }
  return worker_.Answer(context, [&, this, client = PeerInfo::Of(context).id] {
    return ReadOnWorker(client, request.piece(), reply);
  });
}

absl::Status BackupSessions::ReadOnWorker(ClientId client, uint64_t piece, ReadBackupReply& reply) {
  absl::StatusOr<std::unique_ptr<BackupWriter>> writer = Take(client);
  if (piece == 0) writer = Begin();
  if (!writer.ok()) return writer.status();
  if (*writer == nullptr || (*writer)->pieces_written() != piece) {
    return absl::AbortedError("the backup was interrupted; take it again");
  }
  const absl::StatusOr<bool> more = (*writer)->WritePiece(*reply.mutable_data());
  if (!more.ok() || !*more) return more.status();
  reply.set_more(true);
  const MutexLock lock(mutex_);
  writers_[client] = *std::move(writer);
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<BackupWriter>> BackupSessions::Begin() {
  if (const MutexLock lock(mutex_); writers_.size() >= kMaxBackups) {
    return absl::ResourceExhaustedError(
        absl::StrCat(kMaxBackups, " backups are under way, which is the limit"));
  }
  absl::StatusOr<std::unique_ptr<Database::Cursor>> records = database_->Snapshot();
  if (!records.ok()) return records.status();
  return std::make_unique<BackupWriter>(*std::move(records));
}

std::unique_ptr<BackupWriter> BackupSessions::Take(ClientId client) {
  const MutexLock lock(mutex_);
  auto entry = writers_.extract(client);
  return entry ? std::move(entry.mapped()) : nullptr;
}

}  // namespace namenode
