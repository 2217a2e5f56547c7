// What a program needs so that callgrind can count its calls.
#pragma once

// Callgrind zeroes its counts before DarpcBenchBegin, and dumps them before DarpcBenchEnd.
extern "C" void DarpcBenchBegin();
extern "C" void DarpcBenchEnd();

namespace darpc::bench {

inline constexpr int kCallgrindSlowdown = 256;

// Under callgrind a core would find empty handlers slow, and queue and time them as it does real
// work, and a channel would time every call. This makes the calling thread's clock run as much
// slower as its code does.
void SlowDownClock();

}  // namespace darpc::bench
