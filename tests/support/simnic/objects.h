// The simulation's objects. Each derives from the rdma-core struct that its user sees, so a handle
// converts with static_cast. The simulation's lock guards every field added here.

#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tests/support/simnic/address.h"
#include "tests/support/simnic/event_queue.h"
#include "tests/support/simnic/simnic.h"
#include "tests/support/simnic/traits.h"

namespace darpc::simnic {

struct Cq;
struct Id;
struct Qp;

// Lives as long as the process, like the contexts that librdmacm opens.
struct Device : ibv_context {
  enum class Health { kWorking, kFailed, kRemoved };

  ibv_device description = {};
  EventQueue<ibv_async_event> events;
  Health health = Health::kWorking;
  bool port_up = true;
};

inline Device& DeviceOf(ibv_context* context) { return *static_cast<Device*>(context); }

// Something that the user creates and destroys. Its memory outlasts it, so that a late use is
// reported as a violation.
struct Object : std::enable_shared_from_this<Object> {
  uint64_t serial = 0;  // Orders objects by age; never reused.
  bool destroyed = false;
  uint64_t unacked_events = 0;  // rdma_cm or asynchronous events, fetched but not acknowledged.
};

struct Pd : ibv_pd, Object {
  size_t users = 0;
};

struct Mr : ibv_mr, Object {
  uint64_t iova = 0;
  unsigned access = 0;
  size_t pinned_bytes = 0;
  size_t windows = 0;
};

struct Mw : ibv_mw, Object {
  Qp* qp = nullptr;  // Null unless it is bound.
  Mr* mr = nullptr;
  uint32_t bound_key = 0;
  uint64_t address = 0;
  uint64_t length = 0;
  unsigned access = 0;
};

struct CompletionChannel : ibv_comp_channel, Object {
  EventQueue<Cq*> events;
};

// A work request of either queue.
struct Request {
  enum class Kind { kSend, kRead, kWrite, kReceive, kBind, kInvalidate };
  enum class Stage { kQueued, kInFlight, kDone };

  std::span<const ibv_sge> buffers() const { return {sges.data(), sge_count}; }

  uint64_t wr_id = 0;
  Kind kind = Kind::kSend;
  Stage stage = Stage::kQueued;
  ibv_wc_status status = IBV_WC_SUCCESS;  // If set while queued, it fails so when its turn comes.
  bool signalled = false;
  bool fenced = false;
  bool faults_tried = false;  // Random faults get one chance at each request.
  bool copy_in_poll = false;
  std::array<ibv_sge, kMaxSges> sges = {};
  size_t sge_count = 0;  // 0 for an inline request, whose buffers are the caller's again.
  uint64_t length = 0;   // Of a finished receive: the bytes received.
  uint64_t remote_address = 0;
  uint32_t rkey = 0;
  uint32_t mr_lkey = 0;  // This and `access` belong to a bind.
  unsigned access = 0;
  std::string payload = {};  // What the buffers held when posted, or what a receive has yet to get.
};

// A ring of requests. The positions only grow: retired <= reported <= started <= posted.
struct WorkQueue {
  Request& at(uint64_t position) { return ring[position % ring.size()]; }
  uint64_t occupied() const { return posted - retired; }
  bool full() const { return occupied() == ring.size(); }

  Qp* qp = nullptr;
  Cq* cq = nullptr;
  std::vector<Request> ring;
  uint64_t retired = 0;   // Before this, a polled completion has freed the slot.
  uint64_t reported = 0;  // Before this, the CQ has been given whatever completion was due.
  uint64_t started = 0;   // Before this, the request has been sent, filled or flushed.
  uint64_t posted = 0;
  bool delayed = false;  // A random fault is holding its completions back.
};

struct Completion {
  ibv_wc wc = {};
  WorkQueue* queue = nullptr;  // Null once the queue pair is destroyed.
  uint64_t position = 0;
};

struct Cq : ibv_cq, Object {
  std::deque<Completion> completions;
  std::optional<size_t> visible;  // During an arming race, how many of them a poll can find.
  std::vector<Qp*>
      deferred_qps;  // These have transfers that finish when this CQ is polled or armed.
  size_t qps = 0;
  uint64_t occupied_slots = 0;  // In all the work queues that complete here.
  uint64_t unacked_notifications = 0;
  size_t pinned_bytes = 0;
  bool armed = false;
  bool failed = false;
};

struct Qp : ibv_qp, Object {
  enum class Phase {
    kInit,     // Takes receives only.
    kReady,    // Connected.
    kDrained,  // Disconnected on iWARP: nothing moves and nothing is flushed.
    kError,    // Everything is flushed.
    kGone,     // The device has been removed: nothing is flushed and posts fail.
  };

  Id* id = nullptr;
  Phase phase = Phase::kInit;
  ibv_qp_cap limits = {};
  WorkQueue sends;
  WorkQueue receives;
  bool signals_all = false;
  uint64_t signalled_end = 0;  // The position after the latest signalled send.
  size_t read_depth = 0;
  size_t in_flight = 0;
  size_t windows = 0;
  size_t pinned_bytes = 0;
  bool heard_from_peer = false;
  bool owes_answer = false;  // A receive has been polled since the last SEND.
  bool stalled = false;      // A random fault is holding its next request back.
  std::optional<AfterCut> cut;
  uint64_t retry_timer = 0;  // Names the running timer; 0 if the peer has been answering.
};

struct CmEvent : rdma_cm_event, Object {
  Id* charged_to = nullptr;  // This id cannot be destroyed between the fetch and the ack.
  std::array<char, UINT8_MAX> private_data = {};
};

struct EventChannel : rdma_event_channel, Object {
  EventQueue<CmEvent*> events;
  size_t ids = 0;
};

struct Id : rdma_cm_id, Object {
  enum class State {
    kIdle,
    kBound,
    kListening,
    kAddressResolved,
    kRouteResolved,
    kConnecting,     // Connecting side: awaits the answer.
    kAnswered,       // Connecting side: ESTABLISHED is queued, and takes effect when fetched.
    kRequested,      // Accepting side: has neither accepted nor rejected.
    kAccepted,       // Accepting side: awaits the peer's ready-to-use message.
    kConnected,      //
    kDisconnecting,  // Has called rdma_disconnect; the peer has not.
    kDisconnected,   // Has been sent DISCONNECTED, but has not called rdma_disconnect.
    kClosed,         // The connection, or the attempt, is over.
    kRemoved,        // Has been sent DEVICE_REMOVAL.
  };

  State state = State::kIdle;
  Address local;
  Address remote;
  Id* peer = nullptr;  // Mutual. Null once nothing can pass between the two.
  bool passive = false;
  bool known_to_user = true;  // False while its connect request is unfetched.
  bool reuse_address = false;
  bool v6_only = false;
  int backlog_left = 0;
  bool address_moved = false;
  ibv_sa_path_rec path = {};
  // The READ depths that the connecting side offered, from this id's point of view.
  uint8_t outbound_reads = 0;
  uint8_t inbound_reads = 0;
};

inline Qp* QpOf(const Id& id) { return static_cast<Qp*>(id.qp); }

}  // namespace darpc::simnic
