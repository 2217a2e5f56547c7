// Protection domains and registered memory: all access by the device to the user's memory is
// checked here. Requires the simulation's lock.

#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "tests/support/simnic/objects.h"

namespace darpc::simnic {

// Charges the locked-memory limit for a QP or CQ of this size, on a device whose queues
// count. Returns the bytes to give back to Unpin; or nothing, with errno set.
std::optional<size_t> PinQueue(size_t size);
void Unpin(size_t bytes);

// Returns null if no MR has the key.
Mr* FindMr(uint32_t lkey);
bool Covers(const Mr& mr, uint64_t address, uint64_t length);

// Whether the request's buffers are currently registered with the access that it needs. If not, it
// reports a violation. The functions below may touch only buffers that have just passed this check.
bool CheckBuffers(const Qp& qp, const Request& request);

// Copies the buffers into the request's payload.
void Gather(Request& request);

// Copies `bytes`, which must fit, into the buffers.
void Scatter(const Request& request, std::string_view bytes);

// Overwrites the start of a receive's buffers, so that whoever still reads them gets nonsense.
void Poison(const Request& receive);

// Reports a violation if the buffers no longer hold the payload, or the poison of a receive.
void CheckUnchanged(const Qp& qp, const Request& request);

// Returns the responder's memory that a non-empty READ or WRITE names, or null if it is refused.
char* RemoteMemory(const Qp& responder, const Request& request);

}  // namespace darpc::simnic
