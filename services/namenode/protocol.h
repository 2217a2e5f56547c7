// What a NameNode and its clients agree on beyond namenode.proto.
#pragma once

#include <cstddef>
#include <string_view>

namespace namenode {

inline constexpr std::string_view kDefaultAddress = "127.0.0.1:9060";

inline constexpr size_t kMaxNameBytes = 255;
inline constexpr size_t kMaxPathBytes = 4096;

inline constexpr size_t kDefaultPageBytes = 4000;
inline constexpr size_t kMaxPageBytes = 16000;

}  // namespace namenode
