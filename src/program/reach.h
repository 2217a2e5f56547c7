#pragma once

#include <string_view>

namespace darpc::program {

enum class Reach {
  kThisHost,    // shm://, or a host whose addresses are all loopback.
  kOtherHosts,  // The wildcards among them.
  kUnknown,     // The address is malformed, or its name does not resolve.
};

// Who could connect to a server that listens on `address`. May ask the system's resolver.
Reach ReachOf(std::string_view address);

}  // namespace darpc::program
