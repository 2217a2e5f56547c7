#include "services/namenode/server/restore.h"

#include <thread>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "services/namenode/common/messages.h"
#include "services/namenode/common/path.h"
#include "services/namenode/server/postgres/election.h"
#include "services/namenode/server/store/backup.h"
#include "services/namenode/server/store/records.h"
#include "services/namenode/server/store/rocks_database.h"

namespace namenode {
namespace {

using OpenedDatabase = absl::StatusOr<std::unique_ptr<Database>>;

constexpr std::chrono::milliseconds kElectionPause(50);
constexpr std::chrono::seconds kProgressInterval(2);

// It waits for the term of a leader that has crashed, but not for a leader that runs.
OpenedDatabase TakeOverPostgres(const std::string& text, const NameNodeOptions& options,
                                bool is_source) {
  const absl::StatusOr<postgres::Url> url = postgres::Url::Parse(text);
  if (!url.ok()) return url.status();
  postgres::Election election(*url, {"a restore by " + options.name, options.leader_timeout,
                                     /*needs_namespace=*/is_source});
  for (; !election.has_seen_renewal(); std::this_thread::sleep_for(kElectionPause)) {
    absl::StatusOr<std::optional<postgres::Election::Victory>> outcome = election.TryToLead();
    if (!outcome.ok()) return outcome.status();
    if (outcome->has_value()) return std::move((*outcome)->database);
  }
  return absl::FailedPreconditionError(absl::StrCat(
      url->name(), " is in use by ", election.leader(), "; stop all of its NameNodes first"));
}

absl::Status RestoreFrom(Database::Cursor& records, const NameNodeOptions& options) {
  const OpenedDatabase target =
      options.store_url.empty() ? OpenRocksDatabase(options.data_dir)
                                : TakeOverPostgres(options.store_url, options, /*is_source=*/false);
  if (!target.ok()) return target.status();
  uint64_t total = 0;
  auto quiet_until = std::chrono::steady_clock::now() + kProgressInterval;
  absl::Status copied = CopyRecords(records, **target, [&](uint64_t count) {
    total = count;
    if (std::chrono::steady_clock::now() < quiet_until) return;
    quiet_until += kProgressInterval;
    options.log(darpc::LogLevel::kInfo, "read " + Count(count, "record", "records"));
  });
  if (!copied.ok()) return copied;
  options.log(darpc::LogLevel::kInfo, absl::StrCat("restored ", Count(total, "record", "records"),
                                                   " into ", (*target)->name()));
  return absl::OkStatus();
}

absl::Status RestoreFrom(const OpenedDatabase& source, const NameNodeOptions& options) {
  if (!source.ok()) return source.status();
  const absl::StatusOr<StoreHeader> header = StoreHeader::Read(**source);
  if (!header.ok()) return CannotOpen((*source)->name(), header.status());
  const absl::StatusOr<std::unique_ptr<Database::Cursor>> records = (*source)->Snapshot();
  return records.ok() ? RestoreFrom(**records, options) : records.status();
}

}  // namespace

absl::Status Restore(const std::string& source, const NameNodeOptions& options) {
  if (options.store_url.empty() && options.data_dir.empty()) {
    return absl::InvalidArgumentError("--restore-from needs --data-dir or --store");
  }
  if (absl::StrContains(source, "://"))
    return RestoreFrom(TakeOverPostgres(source, options, /*is_source=*/true), options);
  if (std::error_code ignored; std::filesystem::is_directory(source, ignored)) {
    if (HasRocksDatabase(source)) return RestoreFrom(OpenRocksDatabase(source), options);
    return absl::FailedPreconditionError(QuotePath(source) + " is not a NameNode's data directory");
  }
  const absl::StatusOr<std::unique_ptr<Database::Cursor>> backup = OpenBackup(source);
  return backup.ok() ? RestoreFrom(**backup, options) : backup.status();
}

}  // namespace namenode
