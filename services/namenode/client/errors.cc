#include "services/namenode/client/errors.h"

#include "absl/strings/cord.h"
#include "services/namenode/common/path.h"
#include "src/program/printable.h"

namespace namenode::internal {

absl::Status FailedTo(std::string_view verb, std::string_view path, const absl::Status& why) {
  const std::string start = "cannot " + std::string(verb) + " " + QuotePath(path) + ": ";
  const std::string text = TextOf(why);
  absl::Status named(why.code(), text.starts_with(start) ? text : start + text);
  why.ForEachPayload(
      [&](absl::string_view url, const absl::Cord& payload) { named.SetPayload(url, payload); });
  return named;
}

std::string TextOf(const absl::Status& status) {
  return darpc::program::Printable(std::string(status.message()));
}

std::string CauseAtDatanode(const absl::Status& status) {
  if (darpc::ConnectFailureOf(status) != darpc::ConnectFailure::kNobodyListening)
    return TextOf(status);
  return "nobody is listening there, so its datanode-rpc is not running";
}

}  // namespace namenode::internal
