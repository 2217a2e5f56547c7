// A server and a client that move much data, each in a process that may lock only 8 MiB.
#pragma once

#include <string_view>

namespace darpc::test {

// Prints the address that it listens on.
void ServeLargeTransfer(std::string_view address);

// Opens 16 connections, echoes 64 MiB and sends an attachment of 1 GiB. Prints the status.
void RunLargeTransfer(std::string_view address);

}  // namespace darpc::test
