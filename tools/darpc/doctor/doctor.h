// `darpc doctor`: says whether darpc can work on this host, and what to do where it cannot.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "darpc/channel.h"
#include "darpc/metadata.h"

namespace darpc::doctor {

struct Settings {
  // A server to try, as for `Channel::Connect`. Empty for none.
  std::string address = {};

  // How to connect to that server. The calls within this host take only its traffic class.
  ChannelOptions channel = {};

  // The metadata of the call to that server.
  Metadata metadata = {};

  // Limits each connection attempt and each call. It must be from 1 ms to 1 h. The checks of this
  // host have the same limit, but at least 5 s.
  absl::Duration timeout = absl::Seconds(5);
};

// Prints the report to stdout. Gives FAILED_PRECONDITION if a finding is an error, and
// INVALID_ARGUMENT, before it prints anything, if the settings are malformed.
absl::Status Run(const Settings& settings);

}  // namespace darpc::doctor
