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

// A message has to fit one slot, so both sides ask for a large one.
inline constexpr int kSlotSize = 16384;
inline constexpr size_t kSlotOverhead = 64;  // darpc's headers, and a request's tags and flags.
static_assert(2 * kMaxPathBytes + kSlotOverhead <= kSlotSize, "a rename must fit a slot");
static_assert(kMaxPageBytes + kSlotOverhead <= kSlotSize, "a page must fit a slot");

}  // namespace namenode
