// Shared keys, with which the two sides of a connection prove themselves to each other. A key
// does not encrypt the traffic; docs/security.md says what it protects against.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace darpc {

struct Key {
  // Any bytes, 1 to 4,096 of them. It never crosses the wire.
  std::string secret;

  // What the server's handlers see as `Connection::key_name`. It plays no part on a client. 1 to 64
  // letters, digits, dots, dashes and underscores.
  std::string name = "default";
};

// Reads the text of a key file, which has at least one key. Each line is a secret, or "NAME:
// SECRET", or blank, or a comment that starts with #. Spaces around either, CRLF and a byte-order
// mark are ignored. A key with a no-break space or a byte-order mark in it is refused. An error
// names the line and never quotes a secret.
absl::StatusOr<std::vector<Key>> ParseKeys(std::string_view text);

}  // namespace darpc
