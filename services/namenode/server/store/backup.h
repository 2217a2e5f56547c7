// A backup is a file with all the records of a store. docs/compatibility.md has its format.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "services/namenode/server/store/database.h"

namespace namenode {

// Turns a snapshot into the pieces of a backup. One thread may use it at a time.
class BackupWriter {
 public:
  explicit BackupWriter(std::unique_ptr<Database::Cursor> records) : records_(std::move(records)) {}

  uint64_t pieces_written() const { return pieces_written_; }

  // Appends the next piece to `data`, and returns whether more follow.
  absl::StatusOr<bool> WritePiece(std::string& data);

 private:
  const std::unique_ptr<Database::Cursor> records_;
  uint64_t pieces_written_ = 0;
};

// The cursor gives DATA_LOSS if the file is damaged or cut short.
absl::StatusOr<std::unique_ptr<Database::Cursor>> OpenBackup(const std::filesystem::path& path);

// Copies all of a namespace's records into `target`, which must be empty, in a single commit.
// `progress` is called now and then with the number of records that have been read.
absl::Status CopyRecords(Database::Cursor& source, Database& target,
                         absl::FunctionRef<void(uint64_t records)> progress);

}  // namespace namenode
