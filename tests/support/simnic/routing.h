// Binds ids to the simulated host's addresses, and finds the way to them. Requires the simulation's
// lock.

#pragma once

#include "tests/support/simnic/address.h"
#include "tests/support/simnic/objects.h"

namespace darpc::simnic {

// The device that has this address; null if none has, or it has been removed.
Device* DeviceAt(const Address& address);

// The id that takes connections to this address, or null.
Id* ListenerAt(const Address& address);

// Sets the device and the addresses of an id, as its user sees them too.
void SetRoute(Id& id, Device* device, const Address& local, const Address& remote);

void ReleasePort(const Id& id);

}  // namespace darpc::simnic
