#include "tests/support/simnic/cm_id.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

#include "tests/support/simnic/connection.h"
#include "tests/support/simnic/nic.h"
#include "tests/support/simnic/routing.h"

namespace darpc::simnic {
namespace {

EventChannel& ChannelOf(const Id& id) { return *static_cast<EventChannel*>(id.channel); }

// Removes the unfetched events that are about the id or addressed to it.
std::vector<CmEvent*> TakeEvents(const Id& id) {
  std::vector<CmEvent*> taken;
  ChannelOf(id).events.EraseIf([&](CmEvent* event) {
    if (event->id != &id && event->charged_to != &id) return false;
    taken.push_back(event);
    return true;
  });
  return taken;
}

// Returns an errno value, or 0.
int SetOption(Id& id, int name, const void* value, size_t size) {
  const bool is_byte = name == RDMA_OPTION_ID_TOS || name == RDMA_OPTION_ID_ACK_TIMEOUT;
  if (size != (is_byte ? sizeof(uint8_t) : sizeof(int))) {
    Report(Rule::kBadArgument, "rdma_set_option was given ", size, " bytes for option ", name);
    return EINVAL;
  }
  if (is_byte) {
    Settings& settings = nic().settings;
    (name == RDMA_OPTION_ID_TOS ? settings.tos : settings.ack_timeout) =
        *static_cast<const uint8_t*>(value);
    if (name == RDMA_OPTION_ID_TOS && !id.passive)
      id.path.traffic_class = *static_cast<const uint8_t*>(value);
    return 0;
  }
  if (id.state != Id::State::kIdle) {
    Report(Rule::kCallOrder, "REUSEADDR and AFONLY must be set before the id is bound");
    return EINVAL;
  }
  int flag = 0;
  std::memcpy(&flag, value, sizeof flag);
  (name == RDMA_OPTION_ID_REUSEADDR ? id.reuse_address : id.v6_only) = flag != 0;
  return 0;
}

}  // namespace

Id& CreateId(rdma_event_channel* channel) {
  Id& id = nic().ids.Create();
  id.channel = channel;
  id.ps = RDMA_PS_TCP;
  id.qp_type = IBV_QPT_RC;
  ++ChannelOf(id).ids;
  return id;
}

void DestroyId(Id& id) {
  UnpairAndNotify(id);
  for (CmEvent* event : TakeEvents(id)) {
    if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
      ++event->charged_to->backlog_left;
      if (event->id != &id) DestroyId(*static_cast<Id*>(event->id));
    }
    nic().cm_events.Destroy(*event);
  }
  ReleasePort(id);
  --ChannelOf(id).ids;
  id.context = nullptr;
  nic().ids.Destroy(id);
}

CmEvent& Post(Id& id, rdma_cm_event_type type, int status) {
  CmEvent& event = nic().cm_events.Create();
  event.id = &id;
  event.event = type;
  event.status = status;
  event.charged_to = &id;
  ChannelOf(id).events.Push(&event);
  return event;
}

Id* BeginCall(rdma_cm_id* handle, const char* function, Call call,
              std::initializer_list<Id::State> states) {
  Id* id = Live<Id>(handle, function);
  if (id == nullptr) return FailWithNull(EINVAL);
  // Not a violation: the user may not have fetched DEVICE_REMOVAL yet.
  if (id->state == Id::State::kRemoved) return FailWithNull(ENODEV);
  if (states.size() > 0 && std::ranges::count(states, id->state) == 0) {
    Report(Rule::kCallOrder, function, " on an id that is not ready for it, or is past it");
    return FailWithNull(EINVAL);
  }
  if (const int error = InjectedError(call)) return FailWithNull(error);
  return id;
}

extern "C" {

rdma_event_channel* rdma_create_event_channel() {
  const auto lock = Lock();
  if (const int error = InjectedError(Call::kCreateEventChannel)) return FailWithNull(error);
  EventChannel& channel = nic().event_channels.Create();
  channel.fd = channel.events.Open();
  if (channel.fd >= 0) return &channel;
  const int error = errno;
  nic().event_channels.Destroy(channel);
  return FailWithNull(error);
}

void rdma_destroy_event_channel(rdma_event_channel* channel) {
  const auto lock = Lock();
  auto* live = Live<EventChannel>(channel, __func__);
  if (live == nullptr) return;
  if (live->ids > 0) {
    Report(Rule::kDestroyOrder, "rdma_destroy_event_channel while ", live->ids, " ids use it");
    return;
  }
  live->events.Close();
  nic().event_channels.Destroy(*live);
}

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* context,
                   rdma_port_space ps) {
  const auto lock = Lock();
  if (Live<EventChannel>(channel, __func__) == nullptr) return FailWithErrno(EINVAL);
  if (ps != RDMA_PS_TCP) {
    Report(Rule::kBadArgument, "only RDMA_PS_TCP is modelled");
    return FailWithErrno(EINVAL);
  }
  if (const int error = InjectedError(Call::kCreateId)) return FailWithErrno(error);
  *id = &CreateId(channel);
  (*id)->context = context;
  return 0;
}

int rdma_destroy_id(rdma_cm_id* id) {
  const auto lock = Lock();
  Id* live = Live<Id>(id, __func__);
  if (live == nullptr) return FailWithErrno(EINVAL);
  if (id->qp != nullptr) {
    Report(Rule::kDestroyOrder, "rdma_destroy_id before QP ", id->qp->qp_num, " was destroyed");
    return FailWithErrno(EBUSY);
  }
  if (live->unacked_events > 0) {
    Report(Rule::kUnackedEvent, "rdma_destroy_id would hang: ", live->unacked_events,
           " events have no ack (a connect request counts against its listener)");
    return FailWithErrno(EBUSY);
  }
  DestroyId(*live);
  return 0;
}

int rdma_set_option(rdma_cm_id* id, int level, int optname, void* optval, size_t optlen) {
  const auto lock = Lock();
  Id* live = BeginCall(id, __func__, Call::kSetOption, kAnyState);
  if (live == nullptr) return -1;
  if (level != RDMA_OPTION_ID || optname < RDMA_OPTION_ID_TOS ||
      optname > RDMA_OPTION_ID_ACK_TIMEOUT) {
    return FailWithErrno(ENOSYS);
  }
  if (const int error = SetOption(*live, optname, optval, optlen)) return FailWithErrno(error);
  return 0;
}

__be16 rdma_get_src_port(rdma_cm_id* id) {
  const auto lock = Lock();
  const Id* live = Live<Id>(id, __func__);
  return live == nullptr ? 0 : htons(live->local.port);
}

__be16 rdma_get_dst_port(rdma_cm_id* id) {
  const auto lock = Lock();
  const Id* live = Live<Id>(id, __func__);
  return live == nullptr ? 0 : htons(live->remote.port);
}

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  auto lock = Lock();
  auto* live = Live<EventChannel>(channel, __func__);
  if (live == nullptr) return FailWithErrno(EBADF);
  if (!live->events.Wait(lock)) return -1;
  if (const int error = InjectedError(Call::kGetCmEvent)) return FailWithErrno(error);
  CmEvent& fetched = *live->events.Pop();
  ++fetched.charged_to->unacked_events;
  OnFetched(fetched);
  *event = &fetched;
  return 0;
}

int rdma_ack_cm_event(rdma_cm_event* event) {
  const auto lock = Lock();
  auto* fetched = static_cast<CmEvent*>(event);
  if (fetched == nullptr || fetched->destroyed) {
    Report(Rule::kExcessAck, "rdma_ack_cm_event on an event that is null or has had its ack");
    return FailWithErrno(EINVAL);
  }
  --fetched->charged_to->unacked_events;
  // The real ack frees the event, so nothing may be read from it afterwards.
  *event = {};
  fetched->private_data.fill('\xdb');
  nic().cm_events.Destroy(*fetched);
  return 0;
}

}  // extern "C"

}  // namespace darpc::simnic
