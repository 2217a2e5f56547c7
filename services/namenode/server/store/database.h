#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace namenode {

// An ordered map of keys to values, in which a Store keeps its records. Only this process may
// change it. Its methods block, and one thread at a time may call those that are not const.
class Database {
 public:
  struct Change {
    std::string key;
    std::optional<std::string> value = {};  // Without a value, it deletes the key.
  };

  // A later change of a key replaces an earlier one.
  using Batch = std::vector<Change>;

  using Visit = absl::FunctionRef<absl::Status(std::string_view key, std::string_view value)>;

  // Reads the records as they were at one moment, by rising key. It must not outlive its source.
  class Cursor {
   public:
    static constexpr int kRecordsPerPage = 8192;

    virtual ~Cursor() = default;

    // Visits the next records, and returns whether more may follow. It stops at any error.
    virtual absl::StatusOr<bool> ReadPage(Visit visit) = 0;

    absl::Status ReadAll(Visit visit) {
      absl::StatusOr<bool> more = true;
      while (more.ok() && *more) more = ReadPage(visit);
      return more.status();
    }
  };

  virtual ~Database() = default;

  // Returns text such as `the store in "/var/lib/namenode"`. It never has a password.
  virtual std::string name() const = 0;

  // Returns false, for good, once another NameNode might be using the database. It does not block.
  virtual bool IsHeld() const = 0;

  virtual absl::StatusOr<std::optional<std::string>> Get(std::string_view key) = 0;
  virtual absl::StatusOr<std::unique_ptr<Cursor>> Snapshot() const = 0;

  // Given the number of the last commit that the records show, returns DATA_LOSS if the database
  // has evidence that commits are missing.
  virtual absl::Status CheckCommits(uint64_t last) = 0;

  // Atomically writes and syncs `batch` as the commit `number`. After an error, the database may
  // have all of it or none, and takes no further commit.
  virtual absl::Status Commit(const Batch& batch, uint64_t number) = 0;
};

}  // namespace namenode
