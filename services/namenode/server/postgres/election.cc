#include "services/namenode/server/postgres/election.h"

#include <algorithm>
#include <utility>

#include "services/namenode/common/identity.h"
#include "services/namenode/server/postgres/postgres_database.h"
#include "services/namenode/server/store/records.h"
#include "src/program/printable.h"

namespace namenode::postgres {
namespace {

// A standby waits this much longer than the leader's timeout, since their clocks may drift apart.
constexpr double kDriftAllowance = 1.05;

constexpr std::chrono::seconds kShortestStatementTimeout(3);

// The lock keeps two NameNodes that start together from both creating the tables. A user who may
// not create tables can still use those that exist.
constexpr char kCreateTables[] = R"(
  DO $$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('darpc_leader'));
    IF to_regclass('darpc_records') IS NULL THEN
      CREATE TABLE IF NOT EXISTS darpc_records (key bytea PRIMARY KEY, value bytea NOT NULL);
    END IF;
    IF to_regclass('darpc_leader') IS NULL THEN
      CREATE TABLE IF NOT EXISTS darpc_leader (
        only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
        holder bigint NOT NULL DEFAULT 0,
        renewals bigint NOT NULL DEFAULT 0,
        commits bigint NOT NULL DEFAULT 0,
        run bigint NOT NULL DEFAULT 0,
        timeout_ms bigint NOT NULL DEFAULT 0,
        name text NOT NULL DEFAULT '');
      INSERT INTO darpc_leader DEFAULT VALUES ON CONFLICT DO NOTHING;
    END IF;
  END $$)";

}  // namespace

absl::StatusOr<std::optional<Election::Victory>> Election::TryToLead() {
  absl::StatusOr<std::optional<Victory>> outcome = TryOnce();
  if (!outcome.ok() || outcome->has_value()) {
    connection_.reset();
    seen_.reset();
  }
  if (!outcome.ok()) return CannotOpen(url_.name(), outcome.status());
  return outcome;
}

absl::StatusOr<std::optional<Election::Victory>> Election::TryOnce() {
  needs_namespace_ |= last_term_ != nullptr && last_term_->commits() > 0;
  if (!connection_.has_value()) {
    if (absl::Status connected = Connect(); !connected.ok()) return connected;
  }
  absl::StatusOr<LeaderRow> row = ReadRow();
  if (!row.ok()) return row.status();
  Observe(*std::move(row));
  needs_namespace_ |= seen_->commits > 0;
  if (!HasTermEnded()) return std::nullopt;
  if (absl::Status found = CheckHasNamespace(); !found.ok()) return found;
  return TakeOver();
}

absl::Status Election::Connect() {
  absl::StatusOr<Connection> opened = OpenSession(url_, options_.timeout, ForOneTimeout());
  if (!opened.ok()) return opened.status();
  connection_ = *std::move(opened);
  if (absl::Status found = CheckHasNamespace(); !found.ok()) return found;
  return connection_->Execute(kCreateTables, {}, ForOneTimeout()).status();
}

absl::Status Election::CheckHasNamespace() {
  if (!needs_namespace_) return absl::OkStatus();
  absl::StatusOr<Rows> rows = connection_->Execute(
      "SELECT WHERE to_regclass('darpc_records') IS NOT NULL", {}, ForOneTimeout());
  if (rows.ok() && rows->size() > 0)
    rows =
        connection_->Execute("SELECT FROM darpc_records ORDER BY key LIMIT 1", {}, ForOneTimeout());
  if (!rows.ok() || rows->size() > 0) return rows.status();
  return absl::FailedPreconditionError(
      "it has no namespace, though it should; check the URL, or restore a backup into it");
}

absl::StatusOr<Election::LeaderRow> Election::ReadRow() {
  const absl::StatusOr<Rows> rows = connection_->Execute(
      "SELECT holder, renewals, commits, run, timeout_ms, name FROM darpc_leader", {},
      ForOneTimeout());
  if (!rows.ok()) return rows.status();
  if (rows->size() != 1) return absl::DataLossError("the table darpc_leader has lost its row");
  return LeaderRow{.holder = rows->Bigint(0, 0),
                   .renewals = rows->Bigint(0, 1),
                   .commits = rows->Bigint(0, 2),
                   .run = RunId{rows->Bigint(0, 3)},
                   .timeout = std::chrono::milliseconds(rows->Bigint(0, 4)),
                   .name = darpc::program::Printable(rows->Bytes(0, 5))};
}

void Election::Observe(LeaderRow row) {
  const std::chrono::nanoseconds now = SinceBoot();
  const bool is_unbroken = seen_ && now - seen_at_ < row.timeout &&
                           row.renewals >= seen_->renewals && row.commits >= seen_->commits;
  const bool has_changed = !seen_ || row.holder != seen_->holder || row.renewals != seen_->renewals;
  if (!is_unbroken) {
    watched_run_ = RunId::kNone;
  } else if (has_changed) {
    watched_run_ = row.run;
  }
  if (has_changed) changed_at_ = now;
  seen_at_ = now;
  seen_ = std::move(row);
}

bool Election::IsOwnLastTerm() const {
  return last_term_ != nullptr && seen_->holder == last_term_->holder();
}

bool Election::HasTermEnded() const {
  return seen_->holder == 0 || IsOwnLastTerm() ||
         seen_at_ - changed_at_ > seen_->timeout * kDriftAllowance;
}

// The update waits for any commit that has passed its fence, and makes every later one fail.
absl::StatusOr<std::optional<Election::Victory>> Election::TakeOver() {
  absl::StatusOr<Connection> commits = OpenSession(url_, options_.timeout, ForOneTimeout());
  if (!commits.ok()) return commits.status();
  const uint64_t holder = options_.fenced ? RandomId<uint64_t>() : 1;
  const std::chrono::nanoseconds claimed_at = SinceBoot();
  const absl::StatusOr<Rows> claimed = connection_->Execute(
      R"(UPDATE darpc_leader
         SET holder = $3::bigint, renewals = renewals + 1, run = 0, timeout_ms = $4::bigint,
             name = $5::text
         WHERE holder = $1::bigint AND renewals = $2::bigint RETURNING commits)",
      {Bigint(seen_->holder), Bigint(seen_->renewals), Bigint(holder),
       Bigint(options_.timeout / std::chrono::milliseconds(1)), options_.name},
      ForOneTimeout());
  if (!claimed.ok()) return claimed.status();
  if (claimed->size() == 0) return std::nullopt;

  const uint64_t last_commit = claimed->Bigint(0, 0);
  const bool has_own_commits = IsOwnLastTerm() && last_commit >= last_term_->commits();
  const RunId complete_run = has_own_commits ? last_term_->run() : watched_run_;
  const auto validity = options_.fenced ? options_.timeout : std::chrono::hours(1);
  last_term_ = std::make_shared<Term>(holder, options_.timeout, validity, claimed_at, last_commit);
  return Victory{std::make_unique<PostgresDatabase>(url_, last_term_, *std::move(commits),
                                                    *std::move(connection_)),
                 last_term_, complete_run};
}

Connection::KeepWaiting Election::ForOneTimeout() const {
  const auto timeout =
      std::max<std::chrono::nanoseconds>(options_.timeout, kShortestStatementTimeout);
  return [deadline = SinceBoot() + timeout] { return SinceBoot() < deadline; };
}

}  // namespace namenode::postgres
