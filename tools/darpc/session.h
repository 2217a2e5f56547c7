#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "darpc/channel.h"
#include "darpc/metadata.h"

namespace darpc::command {

inline constexpr absl::Duration kDefaultTimeout = absl::Seconds(10);

// Which server a command talks to, and how.
struct Target {
  std::string address;
  ChannelOptions channel;
  Metadata metadata;
  std::optional<absl::Duration> timeout;  // Unset unless the user gave one.
};

// A command's channel to its server.
class Session {
 public:
  static absl::StatusOr<Session> Open(Target target);

  const Channel& channel() const { return channel_; }
  const std::string& address() const { return target_.address; }
  bool is_grpc() const;

  // Returns call options with the user's metadata and timeout; `timeout` is the default. The result
  // borrows from `*this`.
  CallOptions Options(absl::Duration timeout = kDefaultTimeout) const;

 private:
  Session(Target target, const Channel& channel);

  Target target_;
  Channel channel_;
};

// Returns a name such as "NOT_FOUND". It also accepts a number that is not a valid code.
std::string CodeName(absl::StatusCode code);

// Turns a call's status into the command's status. The code's name moves into the message, because
// a command's own INVALID_ARGUMENT means wrong usage and a server's does not. OK stays OK.
absl::Status Failure(const absl::Status& status);

}  // namespace darpc::command
