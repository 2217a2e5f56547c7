// How the parts of a cluster tell each other apart.
#pragma once

#include <unistd.h>

#include <array>
#include <cstdint>
#include <random>
#include <string>

#include "services/namenode/common/protocol.h"

namespace namenode {

// Never kNone.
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
