#pragma once

#include <condition_variable>
#include <memory>
#include <thread>

#include "services/namenode/server/postgres/connection.h"
#include "services/namenode/server/postgres/term.h"
#include "services/namenode/server/store/database.h"

namespace namenode::postgres {

// Opens a connection with the settings that the store's statements rely on. The server ends a
// transaction on it that stays idle for `timeout`, so that a frozen NameNode holds no lock.
absl::StatusOr<Connection> OpenSession(const Url& url, std::chrono::nanoseconds timeout,
                                       const Connection::KeepWaiting& keep_waiting);

// The table darpc_records, as the leader uses it during one term. Every commit is fenced: in the
// same transaction it updates the row of darpc_leader, on the condition that the row still names
// this term. Any failure ends the term.
class PostgresDatabase final : public Database {
 public:
  // A thread renews the term through `renewals` until the database is destroyed.
  PostgresDatabase(Url url, std::shared_ptr<Term> term, Connection commits, Connection renewals);

  // Gives up the term, so that another NameNode can take over at once.
  ~PostgresDatabase() override;

  std::string name() const override { return url_.name(); }
  bool IsHeld() const override { return term_->IsCurrent(); }
  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) override;
  absl::StatusOr<std::unique_ptr<Cursor>> Snapshot() const override;

  // Only the datanodes can tell that PostgreSQL has lost commits.
  absl::Status CheckCommits(uint64_t /*last*/) override { return absl::OkStatus(); }

  absl::Status Commit(const Batch& batch, uint64_t number) override;

 private:
  absl::Status Write(std::span<const Change* const> changes, uint64_t number);
  void RenewUntilDestroyed();
  absl::Status Renew();

  const Url url_;
  const std::shared_ptr<Term> term_;
  Connection commits_;
  Connection renewals_;  // Only `renewer_` uses it, until that has ended.

  Mutex mutex_;
  std::condition_variable_any wake_;
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread renewer_;
};

}  // namespace namenode::postgres
