// The ids and host names by which the processes of a cluster identify themselves.
#pragma once

#include <unistd.h>

#include <array>
#include <cstdint>
#include <random>
#include <string>

#include "services/namenode/common/protocol.h"

namespace namenode {

// Never returns zero, which is kNone.
template <typename Id>
Id RandomId() {
  std::random_device device;
  return Id{std::uniform_int_distribution<uint64_t>(1)(device)};
}

inline std::string ThisHostName() {
  std::array<char, kMaxHostBytes + 1> name = {};
  gethostname(name.data(), kMaxHostBytes);
  return name.data();
}

}  // namespace namenode
