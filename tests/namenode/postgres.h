#pragma once

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "services/namenode/server/postgres/connection.h"
#include "tests/namenode/process.h"
#include "tests/namenode/temp_dir.h"
#include "tests/support/directories.h"
#include "tests/support/ports.h"
#include "tests/support/waiting.h"

namespace namenode {

// A PostgreSQL server of the test's own. Each schema in it can hold a store.
class TestPostgres {
 public:
  // Starting a server takes seconds, so tests share this one unless they stop it.
  static TestPostgres& Shared() {
    static TestPostgres shared;
    return shared;
  }

  TestPostgres() { Start(); }
  TestPostgres(const TestPostgres&) = delete;
  TestPostgres& operator=(const TestPostgres&) = delete;
  ~TestPostgres() { Crash(); }

  void Start() {
    process_.emplace(std::vector<std::string>{darpc::test::SourceDirectory() / "../tools/postgres",
                                              directory_.path(), std::to_string(port_)},
                     directory_.path() / "log");
    EXPECT_TRUE(darpc::test::Eventually([this] {
      absl::SleepFor(absl::Milliseconds(20));
      return Connect().ok();
    })) << "PostgreSQL does not start";
  }

  // It stops with no checkpoint, so the next start recovers from its log.
  void Crash() {
    if (process_) process_->End(SIGQUIT);
  }

  uint16_t port() const { return port_; }

  // Makes the schema if it is new. The URL may name the port of a proxy.
  std::string Url(const std::string& schema, std::optional<uint16_t> port = {}) const {
    Execute("CREATE SCHEMA IF NOT EXISTS " + schema);
    return absl::StrCat(ServerUrl(port.value_or(port_)), "&options=-csearch_path%3D", schema);
  }

  void Execute(const std::string& sql) const {
    absl::StatusOr<postgres::Connection> connection = Connect();
    ASSERT_TRUE(connection.ok()) << connection.status();
    const absl::Status status = connection->Execute(sql, {}, [] { return true; }).status();
    ASSERT_TRUE(status.ok()) << status;
  }

  // Copies a store's records, as restoring a dump of the database would.
  void CopyRecords(const std::string& from, const std::string& to) const {
    Execute(absl::StrCat("DO $$ BEGIN CREATE SCHEMA ", to, "; CREATE TABLE ", to,
                         ".darpc_records (LIKE ", from,
                         ".darpc_records INCLUDING ALL); INSERT INTO ", to, ".darpc_records TABLE ",
                         from, ".darpc_records; END $$"));
  }

 private:
  static std::string ServerUrl(uint16_t port) {
    return absl::StrCat("postgresql://darpc:open-sesame@127.0.0.1:", port,
                        "/postgres?sslmode=disable");
  }

  absl::StatusOr<postgres::Connection> Connect() const {
    return postgres::Connection::Open(
        postgres::Url::Parse(ServerUrl(port_) + "&connect_timeout=60").value());
  }

  const TempDir directory_;
  const uint16_t port_ = darpc::test::ReservedPort();
  std::optional<ChildProcess> process_;
};

}  // namespace namenode
