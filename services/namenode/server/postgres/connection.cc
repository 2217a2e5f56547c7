#include "services/namenode/server/postgres/connection.h"

#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "services/namenode/server/store/records.h"
#include "src/program/printable.h"

namespace namenode::postgres {
namespace {

constexpr int kPollMilliseconds = 20;
constexpr int kBinaryFormat = 1;

bool HasScheme(std::string_view text) {
  return text.starts_with("postgresql://") || text.starts_with("postgres://");
}

// With a second `@`, or one after a `/` or `?`, libpq would take part of a password for the name of
// a host, user or database, and would quote it in its errors.
bool IsAmbiguous(std::string_view url) {
  const std::string_view rest = url.substr(url.find("//") + 2);
  const size_t at = rest.rfind('@');
  return at != std::string_view::npos && rest.find_first_of("@/?") < at;
}

void AppendInt32(std::string& bytes, size_t value) {
  for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(value >> shift);
}

std::string OnOneLine(const char* message) {
  std::string text = absl::StrReplaceAll(message, {{"\n", " "}, {"\t", " "}});
  absl::RemoveExtraAsciiWhitespace(&text);
  return darpc::program::Printable(text);
}

}  // namespace

absl::StatusOr<Url> Url::Parse(const std::string& text) {
  // The error of libpq is not asked for, since it quotes the URL.
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(
      HasScheme(text) && !IsAmbiguous(text) ? PQconninfoParse(text.c_str(), nullptr) : nullptr,
      PQconninfoFree);
  if (options == nullptr) {
    return absl::InvalidArgumentError(
        "the database's URL needs the form postgresql://USER:PASSWORD@HOST:PORT/NAME?KEY=VALUE, "
        "with only keys that libpq knows; within a part, write @ as %40, / as %2F, ? as %3F, & as "
        "%26 and % as %25");
  }
  std::map<std::string, std::string> values;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) values[option->keyword] = option->val;
  }
  std::string name = "the store in the database";
  if (values.contains("dbname")) name += " " + darpc::program::Quoted(values["dbname"]);
  if (values.contains("host")) name += " at " + darpc::program::Printable(values["host"]);
  return Url(text, name);
}

std::string Bigint(uint64_t value) { return EncodeKey("", value); }

std::string ByteaArray(std::span<const std::string_view> elements) {
  constexpr size_t kByteaOid = 17;
  std::string bytes;

  // These are the dimensions, whether there are nulls, the type, the length and the first index.
  for (const size_t field : {size_t{1}, size_t{0}, kByteaOid, elements.size(), size_t{1}})
    AppendInt32(bytes, field);
  for (const std::string_view element : elements) {
    AppendInt32(bytes, element.size());
    bytes += element;
  }
  return bytes;
}

Rows::Rows(PGresult* result) : result_(result, PQclear) {}

int Rows::size() const { return PQntuples(result_.get()); }

std::string_view Rows::Bytes(int row, int column) const {
  return {PQgetvalue(result_.get(), row, column),
          static_cast<size_t>(PQgetlength(result_.get(), row, column))};
}

uint64_t Rows::Bigint(int row, int column) const { return DecodeId(Bytes(row, column)); }

Connection::Connection(PGconn* connection) : connection_(connection, PQfinish) {}

absl::StatusOr<Connection> Connection::Open(const Url& url) {
  // The URL comes last, so that it overrides the others.
  const std::array<const char*, 5> keys = {"connect_timeout", "target_session_attrs",
                                           "fallback_application_name", "dbname", nullptr};
  const std::array<const char*, 5> values = {"3", "read-write", "namenode-rpc", url.text_.c_str(),
                                             nullptr};
  Connection opened(PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/1));
  PGconn* const connection = opened.connection_.get();
  if (PQstatus(connection) != CONNECTION_OK || PQsetnonblocking(connection, 1) != 0) {
    return opened.LastError();
  }
  PQsetNoticeProcessor(connection, [](void* /*unused*/, const char* /*notice*/) {}, nullptr);
  return opened;
}

absl::StatusOr<Rows> Connection::Execute(const std::string& sql,
                                         const std::vector<std::string>& parameters,
                                         const KeepWaiting& keep_waiting) {
  PGconn* const connection = connection_.get();
  const int count = static_cast<int>(parameters.size());
  std::string& name = statement_names_[sql];
  if (name.empty()) {
    name = absl::StrCat("darpc_", statement_names_.size());
    absl::StatusOr<Rows> prepared = AwaitResult(
        PQsendPrepare(connection, name.c_str(), sql.c_str(), count, nullptr), keep_waiting);
    if (!prepared.ok()) return prepared;
  }
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const std::string& parameter : parameters) {
    values.push_back(parameter.data());
    lengths.push_back(static_cast<int>(parameter.size()));
  }
  const std::vector<int> formats(parameters.size(), kBinaryFormat);
  return AwaitResult(PQsendQueryPrepared(connection, name.c_str(), count, values.data(),
                                         lengths.data(), formats.data(), kBinaryFormat),
                     keep_waiting);
}

// The statement is committed only once libpq has no further result for it.
absl::StatusOr<Rows> Connection::AwaitResult(int sent, const KeepWaiting& keep_waiting) {
  if (sent == 0) return LastError();
  for (Rows last(nullptr);;) {
    if (absl::Status arrived = AwaitInput(keep_waiting); !arrived.ok()) return arrived;
    Rows next(PQgetResult(connection_.get()));
    if (next.result_ == nullptr) return last;
    const ExecStatusType status = PQresultStatus(next.result_.get());
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) return LastError();
    last = std::move(next);
  }
}

absl::Status Connection::AwaitInput(const KeepWaiting& keep_waiting) {
  PGconn* const connection = connection_.get();
  while (PQisBusy(connection) != 0) {
    const int unsent = PQflush(connection);
    if (unsent < 0) return LastError();
    pollfd socket = {.fd = PQsocket(connection), .events = POLLIN, .revents = 0};
    if (unsent > 0) socket.events |= POLLOUT;
    if (poll(&socket, 1, kPollMilliseconds) <= 0 && !keep_waiting()) {
      return absl::UnavailableError("PostgreSQL has not answered in time");
    }
    if (PQconsumeInput(connection) == 0) return LastError();
  }
  return absl::OkStatus();
}

absl::Status Connection::LastError() const {
  return absl::UnavailableError(OnOneLine(PQerrorMessage(connection_.get())));
}

}  // namespace namenode::postgres
