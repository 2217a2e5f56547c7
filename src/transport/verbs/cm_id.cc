#include "src/transport/verbs/cm_id.h"

#include <cerrno>

#include "src/base/errors.h"
#include "src/base/fork.h"
#include "src/base/manager_thread.h"

namespace darpc::internal::verbs {

class EventChannel : public std::enable_shared_from_this<EventChannel> {
 public:
  static absl::StatusOr<std::shared_ptr<EventChannel>> Get() {
    thread_local std::weak_ptr<EventChannel> shared;
    if (auto open = shared.lock()) return open;

    absl::StatusOr<EventChannelHandle> opened = Open();
    DARPC_RETURN_IF_ERROR(opened.status());
    EventChannelHandle handle = *std::move(opened);
    DARPC_RETURN_IF_ERROR(SetNonBlocking(handle->fd));
    auto channel = std::make_shared<EventChannel>(std::move(handle));
    DARPC_RETURN_IF_ERROR(channel->watch_.Start(channel->get()->fd, Watch::For::kInput));
    shared = channel;
    return channel;
  }

  // A child that kept the descriptor would keep its parent's ports and connections.
  explicit EventChannel(EventChannelHandle handle) : handle_(std::move(handle)) {
    ForkLock().AddDescriptor(get()->fd);
  }
  ~EventChannel() { ForkLock().RemoveDescriptor(get()->fd); }

  rdma_event_channel* get() const { return handle_.get(); }

 private:
  static absl::StatusOr<EventChannelHandle> Open() {
    // librdmacm opens each device once, and the kernel lets only the process that did so use it.
    static constinit std::optional<ForkGeneration> first_use;
    if (first_use.has_value() && first_use->inherited()) {
      return ConnectError(ConnectFailure::kNoDevice,
                          "this process was forked from one that had used RDMA, so it cannot; fork "
                          "before the first RDMA connection, or call exec");
    }
    // libibverbs tries only once to load its providers.
    DARPC_RETURN_IF_ERROR(CheckSpareDescriptors());
    const std::optional<ForkGeneration> before = std::exchange(first_use, ForkGeneration());
    EventChannelHandle handle(rdma_create_event_channel());
    if (handle == nullptr) {
      first_use = before;
      return OpenError(errno);
    }
    // Before Linux 5.12, a write after a fork moves a pinned page away from under the device. This
    // call prevents that, unless the application has already registered memory of its own.
    if (ibv_is_fork_initialized() == IBV_FORK_DISABLED) ibv_fork_init();
    return handle;
  }

  static absl::Status OpenError(int error) {
    if (error == ENODEV || error == ENOENT || error == ENOSYS) {
      return ConnectError(ConnectFailure::kNoDevice,
                          "no RDMA device on this host (see ibv_devices; the rdma_ucm module and "
                          "the ibverbs-providers package are needed too)");
    }
    if (error == EACCES || error == EPERM) {
      return ConnectError(ConnectFailure::kNoDevice,
                          "no RDMA device may be used: no permission on /dev/infiniband");
    }
    return SystemError("cannot open an rdma_cm event channel", error);
  }

  // Events are taken in bulk, so that a listener learns that a request was given up before it
  // admits it.
  void Dispatch() {
    constexpr int kMostEvents = 256;
    const auto self = shared_from_this();  // A handler may destroy the last identifier.
    for (int i = 0; i < kMostEvents && self.use_count() > 1 && DispatchOne(); ++i) {
    }
  }

  bool DispatchOne() {
    rdma_cm_event* raw = nullptr;
    if (rdma_get_cm_event(get(), &raw) != 0) return false;

    const rdma_conn_param& param = raw->param.conn;
    CmEvent event = {raw->event,  raw->status, {}, param.responder_resources, param.initiator_depth,
                     std::nullopt};
    if (const auto* data = static_cast<const std::byte*>(param.private_data)) {
      event.private_data.assign(data, data + param.private_data_len);
    }
    if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST)
      event.new_id.emplace(CmId(shared_from_this(), raw->id));
    // A new identifier inherits its listener's context.
    auto& handler = *static_cast<CmHandler*>(raw->id->context);
    rdma_ack_cm_event(raw);
    handler.OnCmEvent(event);
    return true;
  }

  const EventChannelHandle handle_;
  Watch watch_{[this] { Dispatch(); }};
};

absl::StatusOr<CmId> CmId::Create(CmHandler& handler) {
  absl::StatusOr<std::shared_ptr<EventChannel>> channel = EventChannel::Get();
  DARPC_RETURN_IF_ERROR(channel.status());
  rdma_cm_id* id = nullptr;
  if (rdma_create_id((*channel)->get(), &id, &handler, RDMA_PS_TCP) != 0) {
    return SystemError("rdma_create_id failed", errno);
  }
  return CmId(*std::move(channel), id);
}

void ForgetRemovedDevices() {
  if (ibv_context** devices = rdma_get_devices(nullptr)) rdma_free_devices(devices);
}

bool CmId::SetOption(int option, uint8_t value) const {
  return rdma_set_option(get(), RDMA_OPTION_ID, option, &value, sizeof value) == 0;
}

absl::Status CmId::SetTrafficClass(const LinkOptions& options) const {
  if (options.traffic_class.has_value() && !SetOption(RDMA_OPTION_ID_TOS, *options.traffic_class)) {
    return SystemError("cannot set the traffic class", errno);
  }
  return absl::OkStatus();
}

void CmId::SetAckTimeout(const LinkOptions& options) const {
  uint8_t exponent = 1;  // Zero would switch the timer off.
  while (absl::Nanoseconds(int64_t{4096} << exponent) < options.ack_timeout) ++exponent;
  // Kernels before 5.1 lack this option, and their own value will do.
  SetOption(RDMA_OPTION_ID_ACK_TIMEOUT, exponent);
}

}  // namespace darpc::internal::verbs
