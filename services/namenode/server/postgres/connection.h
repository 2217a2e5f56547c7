// A thin layer over libpq. No name or error that it returns has a password in it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

struct pg_conn;
struct pg_result;

namespace namenode::postgres {

// A connection URI that libpq accepts.
class Url {
 public:
  static absl::StatusOr<Url> Parse(const std::string& text);

  // Returns text such as `the store in the database "names" at db1:5432`.
  const std::string& name() const { return name_; }

 private:
  friend class Connection;

  Url(std::string text, std::string name) : text_(std::move(text)), name_(std::move(name)) {}

  std::string text_;
  std::string name_;
};

// These encode a statement's parameters. Text and bytea need no encoding.
std::string Bigint(uint64_t value);
std::string ByteaArray(std::span<const std::string_view> elements);

// The result of a statement. It is move-only.
class Rows {
 public:
  explicit Rows(pg_result* result);

  int size() const;
  std::string_view Bytes(int row, int column) const;
  uint64_t Bigint(int row, int column) const;

 private:
  friend class Connection;

  std::unique_ptr<pg_result, void (*)(pg_result*)> result_;
};

// A connection to the primary server. It is move-only, and one thread may use it at a time.
class Connection {
 public:
  // A statement is abandoned once this returns false, because the server may be frozen or cut off.
  using KeepWaiting = std::function<bool()>;

  // Blocks for at most the URL's `connect_timeout` for each host, which is 3 s by default.
  static absl::StatusOr<Connection> Open(const Url& url);

  // Runs a single statement, which is prepared at its first use. After an error the connection must
  // be closed, and the statement may still have had its effect.
  absl::StatusOr<Rows> Execute(const std::string& sql, const std::vector<std::string>& parameters,
                               const KeepWaiting& keep_waiting);

 private:
  explicit Connection(pg_conn* connection);

  // `sent` is the result of the libpq function that sent the request.
  absl::StatusOr<Rows> AwaitResult(int sent, const KeepWaiting& keep_waiting);
  absl::Status AwaitInput(const KeepWaiting& keep_waiting);
  absl::Status LastError() const;

  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
  std::map<std::string, std::string> statement_names_;  // By their SQL.
};

}  // namespace namenode::postgres
