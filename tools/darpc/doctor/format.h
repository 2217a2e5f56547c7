// How the doctor writes names, sizes, addresses and commands.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "darpc/transport.h"
#include "src/program/address_scope.h"
#include "src/program/units.h"
#include "tools/darpc/doctor/facts.h"

namespace darpc::doctor {

using program::AddressParts;
using program::SizeText;
using program::SplitAddress;

// "Permission denied".
std::string ErrorText(int error);

std::string MessageText(const absl::Status& status);
std::string TransportText(Transport transport);

// "mlx5_0 port 1".
std::string PortName(const std::string& device, int port);

// "shm at 127.0.0.1", "rdma at 192.0.2.1 (mlx5_0 port 1)".
std::string CallName(const SelfCall& call);

// "rdma://[2001:db8::1]:9060".
std::string JoinAddress(Transport transport, const std::string& host, const std::string& port);

// Quotes `text` for a shell, if it needs quotes.
std::string ShellQuote(const std::string& text);

// Puts "sudo " before `command`, unless this process runs as root.
std::string AsRoot(const Host& host, const std::string& command);

// Returns the command that deletes a Soft-RoCE device and adds it again. Once its interface has
// been down, its port may be active again while the kernel's queue pair for connection requests
// stays in the error state.
std::string RecreateSoftRoceCommand(const Host& host, const Device& device);

}  // namespace darpc::doctor
