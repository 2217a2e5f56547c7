#pragma once

#include <string>
#include <string_view>

namespace darpc::program {

enum class AddressScope {
  kThisHost,    // shm://, or a host whose addresses are all loopback.
  kOtherHosts,  // Any other address, including the wildcards.
  kUnknown,     // The address is malformed, or its name does not resolve.
};

// Says who could connect to a server that listens on `address`. It may ask the system's resolver.
AddressScope ScopeOf(std::string_view address);

struct AddressParts {
  std::string scheme;  // It is in lower case, and empty for a bare address.
  std::string host;    // It has no brackets.
  std::string port;
};

// Splits [SCHEME://]HOST:PORT. The parts are of use only if darpc finds the address well-formed.
AddressParts SplitAddress(std::string_view address);

}  // namespace darpc::program
