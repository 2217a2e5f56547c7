#include "tools/darpc/session.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "darpc/status.h"
#include "src/program/address_scope.h"

namespace darpc::command {

absl::StatusOr<Session> Session::Open(Target target) {
  ChannelOptions options = target.channel;
  if (target.timeout.has_value()) {
    options.connect_timeout = std::clamp(*target.timeout, absl::Milliseconds(1), absl::Hours(1));
  }
  const absl::StatusOr<Channel> channel = Channel::Connect(target.address, std::move(options));
  if (channel.ok()) return Session(std::move(target), *channel);

  const absl::Status& error = channel.status();
  if (absl::IsUnauthenticated(error) && absl::StrContains(error.message(), " key") &&
      !absl::StrContains(error.message(), "--key-file")) {
    return Failure(absl::UnauthenticatedError(absl::StrCat(error.message(), "; check --key-file")));
  }
  const bool malformed_address = absl::IsInvalidArgument(error) && !ConnectFailureOf(error);
  return malformed_address ? error : Failure(error);
}

Session::Session(Target target, const Channel& channel)
    : target_(std::move(target)), channel_(channel) {}

bool Session::is_grpc() const { return program::SplitAddress(address()).scheme == "grpc"; }

CallOptions Session::Options(absl::Duration timeout) const {
  return {.timeout = target_.timeout.value_or(timeout), .metadata = &target_.metadata};
}

std::string CodeName(absl::StatusCode code) {
  const std::string name = absl::StatusCodeToString(code);
  return name.empty() ? absl::StrCat("CODE_", static_cast<int>(code)) : name;
}

absl::Status Failure(const absl::Status& status) {
  if (status.ok()) return status;
  return absl::UnknownError(absl::StrCat(CodeName(status.code()), ": ", status.message()));
}

}  // namespace darpc::command
