#include "services/namenode/connection_log.h"

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "tools/program/printable.h"

namespace namenode {
namespace {

std::string Describe(const darpc::Connection& connection) {
  std::string text =
      absl::StrCat("connection ", connection.id(), " from ", connection.peer().ToString(), " over ",
                   std::string(darpc::TransportName(connection.transport())));
  if (const std::optional<uint32_t> number = connection.queue_pair_number()) {
    absl::StrAppend(&text, " (queue pair ", *number, ")");
  }
  return text;
}

}  // namespace

darpc::ServerHooks LogConnections(const darpc::LogSink& log) {
  darpc::ServerHooks hooks;
  hooks.open = [log](darpc::Connection& connection) {
    log(darpc::LogLevel::kInfo,
        absl::StrCat(Describe(connection), " opened on core ", connection.core().index()));
  };
  hooks.close = [log](darpc::Connection& connection, const absl::Status& reason) {
    // The peer may have worded the reason.
    const std::string text = darpc::program::Printable(
        reason.message().empty() ? reason.ToString() : std::string(reason.message()));
    log(darpc::LogLevel::kInfo, absl::StrCat(Describe(connection), " closed: ", text));
  };
  return hooks;
}

}  // namespace namenode
