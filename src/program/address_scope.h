#pragma once

#include <string_view>

namespace darpc::program {

enum class AddressScope {
  kThisHost,    // shm://, or a host whose addresses are all loopback.
  kOtherHosts,  // Any other address, including the wildcards.
  kUnknown,     // The address is malformed, or its name does not resolve.
};

// Says who could connect to a server that listens on `address`. It may ask the system's resolver.
AddressScope ScopeOf(std::string_view address);

}  // namespace darpc::program
