// Protection domains and registered memory: all access by the device to the user's memory is
// checked here. Requires the simulation's lock.

#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "tests/support/simnic/objects.h"

namespace darpc::simnic {

// Charges the locked-memory limit for a QP or CQ of this many entries, on a device whose queues
// count. Returns the bytes to give back to Unpin; or nothing, with errno set.
std::optional<size_t> PinQueue(size_t entries);
void Unpin(size_t bytes);

// Null if no MR has the key.
Mr* FindMr(uint32_t lkey);
bool Covers(const Mr& mr, uint64_t address, uint64_t length);

// Whether the request's buffers are registered, at this moment, for what it does with them. If not,
// that is a breach. The functions below may touch only buffers that have just passed.
bool CheckBuffers(const Qp& qp, const Request& request);

// Copies the buffers into the request's payload.
void Gather(Request& request);

// Copies `bytes`, which must fit, into the buffers.
void Scatter(const Request& request, std::string_view bytes);

// Overwrites the start of a receive's buffers, so that whoever still reads them gets nonsense.
void Poison(const Request& receive);

// Reports a breach if the buffers no longer hold the payload, or the poison of a receive.
void CheckUnchanged(const Qp& qp, const Request& request);

// The responder's memory that a READ or WRITE of at least one byte names; null if it is refused.
char* RemoteMemory(const Qp& responder, const Request& request);

}  // namespace darpc::simnic
