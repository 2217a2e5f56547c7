// Devices, with their asynchronous events. Requires the simulation's lock.

#pragma once

#include "tests/support/simnic/objects.h"
#include "tests/support/simnic/traits.h"

namespace darpc::simnic {

// Called once for each device.
void OpenDevice(Device& device, int index, const Traits& kind);

// Makes `device` a healthy device of this kind, as if just opened.
void ResetDevice(Device& device, const Traits& kind);

// Returns the errno value with which `call` fails on the device, injected or not, or 0.
int DeviceError(ibv_context* context, Call call);

// Returns the result of a destroy verb that has released its object.
int DestroyResult(ibv_context* context);

void RaiseEvent(Device& device, ibv_event_type type);
void RaiseEvent(Qp& qp, ibv_event_type type);
void RaiseEvent(Cq& cq, ibv_event_type type);

// Drops the unfetched events of a QP or CQ that is being destroyed.
void DropEvents(Device& device, const Object& object);

}  // namespace darpc::simnic
