#pragma once

#include <map>
#include <memory>

#include "darpc/darpc.h"
#include "darpc/namenode/namenode.pb.h"
#include "services/namenode/common/mutex.h"
#include "services/namenode/server/peer_info.h"
#include "services/namenode/server/store/backup.h"

namespace namenode {

// The backups that clients are reading, each from a snapshot of its own. The Leader owns it, and
// any thread may call it.
class BackupSessions {
 public:
  // `database` is null for a namespace in memory. `worker` must have a single thread.
  BackupSessions(const Database* database, darpc::WorkerPool worker)
      : database_(database), worker_(std::move(worker)) {}

  // The handler must return the result.
  absl::Status Read(darpc::Context& context, const ReadBackupRequest& request,
                    ReadBackupReply& reply);

  void RemoveClient(ClientId client) { Take(client); }

 private:
  absl::Status ReadOnWorker(ClientId client, uint64_t piece, ReadBackupReply& reply);
  absl::StatusOr<std::unique_ptr<BackupWriter>> Begin();
  std::unique_ptr<BackupWriter> Take(ClientId client);

  const Database* const database_;
  Mutex mutex_;
  std::map<ClientId, std::unique_ptr<BackupWriter>> writers_ ABSL_GUARDED_BY(mutex_);
  darpc::WorkerPool worker_;
};

}  // namespace namenode
