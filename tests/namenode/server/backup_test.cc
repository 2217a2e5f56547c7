// Tests backups, restores, and moves between the two kinds of store.

#include <fstream>

#include "absl/strings/str_cat.h"
#include "services/namenode/server/restore.h"
#include "services/namenode/server/store/database.h"
#include "tests/namenode/server/fixture.h"

namespace namenode {
namespace {

using enum absl::StatusCode;

class BackupTest : public OnEachStore {
 protected:
  BackupTest() {
    Start();
    const FakeDatanode datanode(address(), 1, 1 << 20, STORAGE_CLASS_DISK);
    datanode.Join();
    client_->Put("/file", 100);
  }

  // `meanwhile` runs after each piece.
  std::string TakeBackup(absl::FunctionRef<void(uint64_t piece)> meanwhile) const {
    std::string bytes;
    ReadBackupRequest request;
    for (bool more = true; more; request.set_piece(request.piece() + 1)) {
      const ReadBackupReply piece = client_->stub().ReadBackup(request).Get().value();
      bytes += piece.data();
      more = piece.more();
      meanwhile(request.piece());
    }
    return bytes;
  }

  absl::Status RestoreBytes(const std::string& bytes) const {
    std::ofstream(scratch_.path() / "backup", std::ios::binary) << bytes;
    return Restore(scratch_.path() / "backup", options_);
  }
};
NAMENODE_ON_DURABLE_STORES(BackupTest);

TEST_P(BackupTest, ShowsOneMomentThoughTheNamespaceChangesBetweenItsPieces) {
  constexpr int kDirectories = Database::Cursor::kRecordsPerPage / 1000 + 1;
  std::string deep;
  for (int depth = 0; depth < 1000; ++depth) deep += "/d";
  for (int i = 0; i < kDirectories; ++i) {
    ASSERT_THAT(client_->Mkdir(absl::StrCat("/", i, deep), /*parents=*/true), Succeeds());
  }
  const std::string last = absl::StrCat("/", kDirectories - 1, deep);
  uint64_t pieces = 0;
  const std::string backup = TakeBackup([&](uint64_t piece) {
    pieces = piece + 1;
    if (piece > 0) return;
    EXPECT_THAT(client_->Rename("/file", last + "/moved"), Succeeds());
  });
  EXPECT_GT(pieces, 1);

  UseStore("restored");
  ASSERT_THAT(RestoreBytes(backup), Succeeds());
  Start();
  EXPECT_EQ(client_->Stat("/file").value().size(), 100);
  EXPECT_EQ(client_->Stat(last).value().entries(), 0);
}

TEST_P(BackupTest, DamagedBackupLeavesTheTargetEmptyAndNoRestoreOverwritesANamespace) {
  const std::string backup = TakeBackup([](uint64_t /*piece*/) {});
  const std::string before = client_->Snapshot();
  UseStore("restored");
  std::string flipped = backup;
  flipped[flipped.size() / 2] ^= 1;
  EXPECT_THAT(RestoreBytes(flipped), Fails(kDataLoss, "damaged"));
  EXPECT_THAT(RestoreBytes(backup.substr(0, backup.size() - 1)), Fails(kDataLoss, "cut short"));
  EXPECT_THAT(RestoreBytes("something else"),
              Fails(kFailedPrecondition, "not from darpc-fs backup"));
  ASSERT_THAT(RestoreBytes(backup), Succeeds());
  EXPECT_THAT(RestoreBytes(backup), Fails(kFailedPrecondition, "already has a namespace"));
  Start();
  EXPECT_EQ(client_->Snapshot(), before);
}

TEST_P(BackupTest, StoreIsCopiedOnlyOnceItsNameNodeHasStopped) {
  const std::string source = options_.store_url + options_.data_dir.native();
  const std::string before = client_->Snapshot();
  UseStore("moved");
  EXPECT_THAT(
      Restore(source, options_),
      Fails(kFailedPrecondition, GetParam() == "Postgres" ? "is in use by" : "is using it"));
  Stop();
  ASSERT_THAT(Restore(source, options_), Succeeds());
  Start();
  EXPECT_EQ(client_->Snapshot(), before);
}

}  // namespace
}  // namespace namenode
