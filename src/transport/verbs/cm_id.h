// Owns rdma_cm identifiers and dispatches their events. Only the manager thread may use these.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/options.h"
#include "src/transport/verbs/handles.h"

namespace darpc::internal::verbs {

class EventChannel;
struct CmEvent;

class CmHandler {
 public:
  // The event is already acknowledged, so the handler may destroy the identifier.
  virtual void OnCmEvent(CmEvent& event) = 0;

 protected:
  ~CmHandler() = default;
};

// Owns an rdma_cm_id. All of a process's identifiers share one event channel, which is open while
// any of them lives.
class CmId {
 public:
  static absl::StatusOr<CmId> Create(CmHandler& handler);

  CmId(CmId&&) = default;
  CmId& operator=(CmId&&) = delete;

  void set_handler(CmHandler& handler) const { id_->context = &handler; }

  // A client must call these before it resolves the route. Only on iWARP does a listener's traffic
  // class have an effect: on RoCE the accepting side takes the class from the client's request.
  absl::Status SetTrafficClass(const LinkOptions& options) const;
  void SetAckTimeout(const LinkOptions& options) const;

  rdma_cm_id* get() const { return id_.get(); }
  rdma_cm_id* operator->() const { return id_.get(); }

 private:
  friend class EventChannel;

  CmId(std::shared_ptr<EventChannel> channel, rdma_cm_id* id)
      : channel_(std::move(channel)), id_(id) {}

  bool SetOption(int option, uint8_t value) const;

  std::shared_ptr<EventChannel> channel_;
  IdHandle id_;
};

// librdmacm keeps a device open until it next lists the devices and finds it gone, and then closes
// it with its last identifier. Some drivers hold up the removal until that happens. Listing
// also opens every other device, for good.
void ForgetRemovedDevices();

// A copy of an rdma_cm_event.
struct CmEvent {
  rdma_cm_event_type type;
  int status;  // This is a negative errno, or a transport's own code.
  std::vector<std::byte> private_data;
  int responder_resources;
  int initiator_depth;
  std::optional<CmId> new_id;  // Only a connect request has one.
};

}  // namespace darpc::internal::verbs
