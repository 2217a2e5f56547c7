#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "services/namenode/server/postgres/connection.h"
#include "services/namenode/server/postgres/term.h"
#include "services/namenode/server/store/database.h"

namespace namenode::postgres {

struct ElectionOptions {
  // This names the NameNode to the others, and to operators.
  std::string name;

  // A leader that has not renewed its term for this long stops, and another takes over.
  std::chrono::nanoseconds timeout;

  // If this is set, a database without a namespace is an error.
  bool needs_namespace = false;

  // A test clears this, to see what goes wrong if a term never ends.
  bool fenced = true;
};

// Decides, through the single row of the table darpc_leader, which of the NameNodes that share a
// database may use it. The NameNode owns it, and calls it on one thread at a time.
class Election {
 public:
  struct Victory {
    std::unique_ptr<Database> database;
    std::shared_ptr<Term> term;

    // The database is known to have every commit that this run acknowledged. It may be kNone.
    RunId complete_run;
  };

  Election(Url url, ElectionOptions options) : url_(std::move(url)), options_(std::move(options)) {}

  // Looks at the leader's row, and takes over if its term has ended. Call it several times in each
  // timeout, except during a term of this NameNode. It blocks, and connects again after an error.
  absl::StatusOr<std::optional<Victory>> TryToLead();

  // Returns the name of the leader that `TryToLead` last saw.
  std::string leader() const {
    return seen_ && seen_->holder != 0 ? seen_->name : "not chosen yet";
  }

  // Whether some leader has been seen at work.
  bool has_seen_renewal() const { return watched_run_ != RunId::kNone; }

 private:
  struct LeaderRow {
    uint64_t holder;  // Zero if the last leader has given up its term.
    uint64_t renewals;
    uint64_t commits;
    RunId run;
    std::chrono::milliseconds timeout;
    std::string name;
  };

  absl::StatusOr<std::optional<Victory>> TryOnce();
  absl::Status Connect();
  absl::Status CheckHasNamespace();
  absl::StatusOr<LeaderRow> ReadRow();
  void Observe(LeaderRow row);
  bool IsOwnLastTerm() const;
  bool HasTermEnded() const;
  absl::StatusOr<std::optional<Victory>> TakeOver();
  Connection::KeepWaiting ForOneTimeout() const;

  const Url url_;
  const ElectionOptions options_;
  std::shared_ptr<Term> last_term_;

  // A database that has had a namespace and now has none is damaged, or is the wrong one.
  bool needs_namespace_ = options_.needs_namespace;

  // These start afresh with each connection.
  std::optional<Connection> connection_;
  std::optional<LeaderRow> seen_;
  std::chrono::nanoseconds seen_at_ = {};
  std::chrono::nanoseconds changed_at_ = {};

  // The run that has been watched without a break since one of its renewals. A renewal shows that
  // the database had all of the run's commits, and a failover or a restore would have been a break.
  RunId watched_run_ = RunId::kNone;
};

}  // namespace namenode::postgres
