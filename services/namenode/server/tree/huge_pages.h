#pragma once

#include <memory_resource>

namespace namenode {

// Returns a source of memory that asks the kernel for huge pages for each allocation that fills
// one. A lookup in a large tree reads memory at random, so with small pages it would spend much of
// its time on address translation. Any thread may use it.
std::pmr::memory_resource* HugePages();

}  // namespace namenode
