#include "services/namenode/server/postgres/postgres_database.h"

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace namenode::postgres {
namespace {

constexpr int kRenewalsPerTimeout = 10;
constexpr std::chrono::seconds kLongestRenewalPause(1);
constexpr std::chrono::seconds kReleaseTimeout(1);

// A larger commit, such as a restore, takes several statements.
constexpr size_t kChangesPerStatement = 8192;

// The statements only look rows up by key, but a plan that was made for an empty table would scan
// it. An acknowledged commit must be durable, whatever the server's default is. The keepalives free
// the server's process once a NameNode's machine has gone.
constexpr char kSettings[] = R"(
  SELECT set_config('enable_seqscan', 'off', false),
         set_config('jit', 'off', false),
         set_config('plan_cache_mode', 'force_generic_plan', false),
         set_config('default_transaction_isolation', 'read committed', false),
         set_config('synchronous_commit',
                    replace(current_setting('synchronous_commit'), 'off', 'on'), false),
         set_config('tcp_keepalives_idle', '10', false),
         set_config('tcp_keepalives_interval', '1', false),
         set_config('idle_in_transaction_session_timeout', $1::text, false))";

// The condition on `commits` fails if the database has lost commits of this term.
constexpr char kFence[] = R"(
  UPDATE darpc_leader SET commits = $6::bigint
  WHERE holder = $4::bigint AND commits >= $5::bigint RETURNING 1)";

// The statement changes the records, and returns a row, only if `fence` returns a row.
std::string WriteStatement(const char* fence) {
  return absl::StrCat("WITH fence AS (", fence, R"(),
    deleted AS (
      DELETE FROM darpc_records WHERE key = ANY($1::bytea[]) AND EXISTS (TABLE fence)),
    written AS (
      INSERT INTO darpc_records
      SELECT * FROM unnest($2::bytea[], $3::bytea[]) WHERE EXISTS (TABLE fence)
      ON CONFLICT (key) DO UPDATE SET value = excluded.value)
    TABLE fence)");
}

absl::Status PassesFence(const absl::StatusOr<Rows>& rows) {
  if (!rows.ok() || rows->size() == 1) return rows.status();
  return absl::UnavailableError(
      "another NameNode has taken over, or the database has lost commits");
}

// A statement may touch each row only once. Ordered keys also make the index faster.
std::vector<const Database::Change*> LastChangeOfEachKey(const Database::Batch& batch) {
  std::vector<const Database::Change*> changes;
  changes.reserve(batch.size());
  for (const Database::Change& change : batch) changes.push_back(&change);
  std::ranges::sort(changes, [](const Database::Change* a, const Database::Change* b) {
    return std::tie(a->key, b) < std::tie(b->key, a);  // The latest change of a key comes first.
  });
  changes.erase(std::ranges::unique(changes, {}, &Database::Change::key).begin(), changes.end());
  return changes;
}

std::vector<std::string> ParametersOf(std::span<const Database::Change* const> changes) {
  std::vector<std::string_view> deleted;
  std::vector<std::string_view> keys;
  std::vector<std::string_view> values;
  for (const Database::Change* change : changes) {
    (change->value ? keys : deleted).push_back(change->key);
    if (change->value) values.push_back(*change->value);
  }
  return {ByteaArray(deleted), ByteaArray(keys), ByteaArray(values)};
}

// Renewals may go on while another connection is stuck, so the term alone does not bound the wait.
Connection::KeepWaiting ForOneStatement(const std::shared_ptr<Term>& term) {
  return [term, deadline = SinceBoot() + 2 * term->timeout()] {
    return term->IsCurrent() && SinceBoot() < deadline;
  };
}

// Its connection is in a transaction, which fixes what it sees.
class PostgresCursor final : public Database::Cursor {
 public:
  PostgresCursor(Connection connection, std::shared_ptr<Term> term)
      : connection_(std::move(connection)), term_(std::move(term)) {}

  absl::StatusOr<bool> ReadPage(Database::Visit visit) override {
    const absl::StatusOr<Rows> rows = connection_.Execute(
        "SELECT key, value FROM darpc_records WHERE key > $1::bytea ORDER BY key LIMIT $2::bigint",
        {last_key_, Bigint(kRecordsPerPage)}, ForOneStatement(term_));
    if (!rows.ok()) return rows.status();
    for (int row = 0; row < rows->size(); ++row) {
      if (absl::Status taken = visit(rows->Bytes(row, 0), rows->Bytes(row, 1)); !taken.ok())
        return taken;
    }
    if (rows->size() < kRecordsPerPage) return false;
    last_key_ = rows->Bytes(rows->size() - 1, 0);
    return true;
  }

 private:
  Connection connection_;
  const std::shared_ptr<Term> term_;
  std::string last_key_;
};

}  // namespace

absl::StatusOr<Connection> OpenSession(const Url& url, std::chrono::nanoseconds timeout,
                                       const Connection::KeepWaiting& keep_waiting) {
  absl::StatusOr<Connection> connection = Connection::Open(url);
  if (!connection.ok()) return connection;
  const std::string milliseconds = absl::StrCat(timeout / std::chrono::milliseconds(1));
  absl::Status set = connection->Execute(kSettings, {milliseconds}, keep_waiting).status();
  if (!set.ok()) return set;
  return connection;
}

PostgresDatabase::PostgresDatabase(Url url, std::shared_ptr<Term> term, Connection commits,
                                   Connection renewals)
    : url_(std::move(url)),
      term_(std::move(term)),
      commits_(std::move(commits)),
      renewals_(std::move(renewals)),
      renewer_([this] { RenewUntilDestroyed(); }) {}

PostgresDatabase::~PostgresDatabase() {
  {
    const MutexLock lock(mutex_);
    closing_ = true;
  }
  wake_.notify_one();
  renewer_.join();
  if (!IsHeld()) return;
  term_->End(absl::CancelledError("it has given up its term"));

  // If this fails, the others take over after the timeout instead.
  const std::chrono::nanoseconds deadline = SinceBoot() + kReleaseTimeout;
  renewals_
      .Execute(R"(UPDATE darpc_leader SET holder = 0, renewals = renewals + 1
                  WHERE holder = $1::bigint AND commits >= $2::bigint)",
               {Bigint(term_->holder()), Bigint(term_->commits())},
               [deadline] { return SinceBoot() < deadline; })
      .IgnoreError();
}

void PostgresDatabase::RenewUntilDestroyed() {
  const auto pause = std::min<std::chrono::nanoseconds>(term_->timeout() / kRenewalsPerTimeout,
                                                        kLongestRenewalPause);
  const auto is_closing = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return closing_; };
  MutexLock lock(mutex_);
  while (!wake_.wait_for(mutex_, pause, is_closing) && IsHeld()) {
    lock.Unlock();
    if (const absl::Status renewed = Renew(); !renewed.ok()) term_->End(renewed);
    lock.Lock();
  }
}

absl::Status PostgresDatabase::Renew() {
  const std::chrono::nanoseconds sent_at = SinceBoot();
  absl::Status renewed = PassesFence(renewals_.Execute(
      R"(UPDATE darpc_leader SET renewals = renewals + 1, run = $3::bigint
         WHERE holder = $1::bigint AND commits >= $2::bigint RETURNING 1)",
      {Bigint(term_->holder()), Bigint(term_->commits()), Bigint(Raw(term_->run()))},
      ForOneStatement(term_)));
  if (renewed.ok()) term_->OnRenewed(sent_at);
  return renewed;
}

absl::StatusOr<std::optional<std::string>> PostgresDatabase::Get(std::string_view key) {
  const absl::StatusOr<Rows> rows =
      commits_.Execute("SELECT value FROM darpc_records WHERE key = $1::bytea", {std::string(key)},
                       ForOneStatement(term_));
  if (!rows.ok()) return rows.status();
  if (rows->size() == 0) return std::nullopt;
  return std::string(rows->Bytes(0, 0));
}

// The transaction locks no row, so it may stay idle for as long as a backup's client is slow.
absl::StatusOr<std::unique_ptr<Database::Cursor>> PostgresDatabase::Snapshot() const {
  absl::StatusOr<Connection> connection = OpenSession(url_, /*timeout=*/{}, ForOneStatement(term_));
  if (!connection.ok()) return connection.status();
  const absl::StatusOr<Rows> begun = connection->Execute(
      "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", {}, ForOneStatement(term_));
  if (!begun.ok()) return begun.status();
  return std::make_unique<PostgresCursor>(*std::move(connection), term_);
}

absl::Status PostgresDatabase::Commit(const Batch& batch, uint64_t number) {
  absl::Status status = IsHeld() ? Write(LastChangeOfEachKey(batch), number) : term_->why_ended();
  status.ok() ? term_->set_commits(number) : term_->End(status);
  return status;
}

// The fence comes last, because renewals wait while a transaction has the leader's row.
absl::Status PostgresDatabase::Write(std::span<const Change* const> changes, uint64_t number) {
  static const std::string unfenced_write = WriteStatement("SELECT 1");
  static const std::string fenced_write = WriteStatement(kFence);
  const auto execute = [this](const std::string& sql, const std::vector<std::string>& parameters) {
    return commits_.Execute(sql, parameters, ForOneStatement(term_));
  };

  const bool is_large = changes.size() > kChangesPerStatement;
  absl::Status status = is_large ? execute("BEGIN", {}).status() : absl::OkStatus();
  for (; status.ok() && changes.size() > kChangesPerStatement;
       changes = changes.subspan(kChangesPerStatement)) {
    status = execute(unfenced_write, ParametersOf(changes.first(kChangesPerStatement))).status();
  }
  if (!status.ok()) return status;
  std::vector<std::string> parameters = ParametersOf(changes);
  for (const uint64_t value : {term_->holder(), term_->commits(), number})
    parameters.push_back(Bigint(value));
  status = PassesFence(execute(fenced_write, parameters));
  return status.ok() && is_large ? execute("COMMIT", {}).status() : status;
}

}  // namespace namenode::postgres
