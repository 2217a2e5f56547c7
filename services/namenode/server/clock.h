#pragma once

#include <chrono>
#include <functional>

namespace namenode {

// Leases and heartbeats use an injected clock, so that their tests need not sleep.
using Instant = std::chrono::steady_clock::time_point;
using Clock = std::function<Instant()>;

}  // namespace namenode
