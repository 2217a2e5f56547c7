#include "tests/support/simnic/device.h"

#include <fcntl.h>

#include <cstdio>
#include <cstdlib>

#include "tests/support/simnic/completion_queue.h"
#include "tests/support/simnic/nic.h"
#include "tests/support/simnic/post.h"
#include "tests/support/simnic/window.h"

// The header's macro wraps the function that is defined here.
#undef ibv_query_port

namespace darpc::simnic {
namespace {

constexpr int kMaxObjects = 1 << 16;

// The QP or CQ that an event is about; null if it is about a port or a device.
Object* SubjectOf(const ibv_async_event& event) {
  switch (event.event_type) {
    case IBV_EVENT_CQ_ERR:
      return static_cast<Cq*>(event.element.cq);
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_PATH_MIG:
    case IBV_EVENT_PATH_MIG_ERR:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
      return static_cast<Qp*>(event.element.qp);
    default:
      return nullptr;
  }
}

}  // namespace

void OpenDevice(Device& device, int index, const Traits& kind) {
  std::snprintf(device.description.name, sizeof device.description.name, "sim_%d", index);
  device.device = &device.description;
  device.cmd_fd = -1;
  device.async_fd = device.events.Open();
  if (device.async_fd < 0) {
    std::perror("the simulated NIC cannot open an eventfd");
    std::abort();
  }
  device.ops.poll_cq = PollCq;
  device.ops.req_notify_cq = ArmCq;
  device.ops.post_send = PostSend;
  device.ops.post_recv = PostReceive;
  device.ops.alloc_mw = AllocWindow;
  device.ops.dealloc_mw = DeallocWindow;
  ResetDevice(device, kind);
}

void ResetDevice(Device& device, const Traits& kind) {
  device.description.node_type = kind.iwarp ? IBV_NODE_RNIC : IBV_NODE_CA;
  device.description.transport_type = kind.iwarp ? IBV_TRANSPORT_IWARP : IBV_TRANSPORT_IB;
  device.num_comp_vectors = kind.completion_vectors;
  device.health = Device::Health::kWorking;
  device.port_up = true;
  device.events.EraseIf([](const ibv_async_event&) { return true; });
  fcntl(device.async_fd, F_SETFL, 0);
}

int DeviceError(ibv_context* context, Call call) {
  return DeviceOf(context).health == Device::Health::kWorking ? InjectedError(call) : EIO;
}

int DestroyResult(ibv_context* context) {
  return DeviceOf(context).health == Device::Health::kRemoved ? EIO : 0;
}

void RaiseEvent(Device& device, ibv_event_type type) {
  const int port = type == IBV_EVENT_DEVICE_FATAL ? 0 : 1;
  device.events.Push({.element = {.port_num = port}, .event_type = type});
}

void RaiseEvent(Qp& qp, ibv_event_type type) {
  DeviceOf(qp.context).events.Push({.element = {.qp = &qp}, .event_type = type});
}

void RaiseEvent(Cq& cq, ibv_event_type type) {
  DeviceOf(cq.context).events.Push({.element = {.cq = &cq}, .event_type = type});
}

void DropEvents(Device& device, const Object& object) {
  device.events.EraseIf([&](const ibv_async_event& event) { return SubjectOf(event) == &object; });
}

// C linkage makes these the functions that rdma-core's headers declare, whatever the namespace.
extern "C" {

ibv_context** rdma_get_devices(int* num_devices) {
  const auto lock = Lock();
  if (num_devices != nullptr) *num_devices = 0;
  if (const int error = InjectedError(Call::kGetDevices)) return FailWithNull(error);
  auto* list = new ibv_context*[kDeviceCount + 1]();
  int count = 0;
  for (Device& device : devices()) {
    if (device.health != Device::Health::kRemoved) list[count++] = &device;
  }
  if (num_devices != nullptr) *num_devices = count;
  return list;
}

void rdma_free_devices(ibv_context** list) { delete[] list; }

const char* ibv_get_device_name(ibv_device* device) { return device->name; }

int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
  const auto lock = Lock();
  if (const int error = DeviceError(context, Call::kQueryDevice)) return error;
  *device_attr = {};
  std::snprintf(device_attr->fw_ver, sizeof device_attr->fw_ver, "simulated");
  device_attr->max_mr_size = UINT64_MAX;
  device_attr->max_qp = kMaxObjects;
  device_attr->max_cq = kMaxObjects;
  device_attr->max_mr = kMaxObjects;
  device_attr->max_pd = kMaxObjects;
  device_attr->max_qp_wr = static_cast<int>(traits().max_qp_wr);
  device_attr->max_sge = static_cast<int>(traits().max_sge);
  device_attr->max_sge_rd = static_cast<int>(traits().max_read_sge);
  device_attr->max_cqe = traits().max_cqe;
  device_attr->max_qp_rd_atom = traits().max_read_depth;
  device_attr->max_qp_init_rd_atom = traits().max_read_depth;
  device_attr->max_res_rd_atom = traits().max_read_depth * kMaxObjects;
  device_attr->phys_port_cnt = 1;
  device_attr->device_cap_flags = traits().window_flags;
  if (traits().window_flags != 0) device_attr->max_mw = kMaxObjects;
  return 0;
}

int ibv_query_port(ibv_context* context, uint8_t port_num, _compat_ibv_port_attr* port_attr) {
  const auto lock = Lock();
  if (port_num != 1) {
    Report(Rule::kBadArgument, "ibv_query_port asked for port ", port_num, "; the only one is 1");
    return EINVAL;
  }
  if (const int error = DeviceError(context, Call::kQueryPort)) return error;
  // The header's wrapper passes a zeroed ibv_port_attr under this name.
  auto& attributes = *reinterpret_cast<ibv_port_attr*>(port_attr);
  attributes.state = DeviceOf(context).port_up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
  attributes.max_mtu = IBV_MTU_4096;
  attributes.active_mtu = IBV_MTU_1024;
  attributes.max_msg_sz = traits().max_message;
  attributes.link_layer = IBV_LINK_LAYER_ETHERNET;
  return 0;
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  auto lock = Lock();
  Device& device = DeviceOf(context);
  if (!device.events.Wait(lock)) return -1;
  if (const int error = InjectedError(Call::kGetAsyncEvent)) return FailWithErrno(error);
  *event = device.events.Pop();
  if (Object* subject = SubjectOf(*event)) ++subject->unacked_events;
  return 0;
}

void ibv_ack_async_event(ibv_async_event* event) {
  const auto lock = Lock();
  Object* subject = SubjectOf(*event);
  if (subject == nullptr) return;
  if (subject->unacked_events == 0) {
    Report(Rule::kExcessAck, ibv_event_type_str(event->event_type), " was acknowledged twice");
    return;
  }
  --subject->unacked_events;
}

}  // extern "C"

}  // namespace darpc::simnic
