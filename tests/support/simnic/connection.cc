#include "tests/support/simnic/connection.h"

#include <algorithm>

#include "tests/support/simnic/cm_id.h"
#include "tests/support/simnic/nic.h"
#include "tests/support/simnic/queue_pair.h"
#include "tests/support/simnic/routing.h"

namespace darpc::simnic {
namespace {

using State = Id::State;

// The status of REJECTED for one cause, on each kind of fabric.
struct Rejection {
  int infiniband;
  int iwarp;
};
constexpr Rejection kNoListener = {8, -ECONNREFUSED};
constexpr Rejection kRefused = {28, -ECONNREFUSED};
constexpr Rejection kAbandoned = {28, -ECONNRESET};
constexpr Rejection kStale = {10, -ECONNRESET};
constexpr Rejection kTimedOut = {4, -ECONNRESET};

size_t PrivateDataRoom(Call call) {
  if (traits().iwarp) return UINT8_MAX;
  if (call == Call::kConnect) return 56;
  return call == Call::kAccept ? 196 : 148;
}

// Returns the private data as it goes on the wire. If it does not fit, reports a violation and
// returns nothing.
std::optional<std::string> OutgoingData(Call call, const void* data, size_t length) {
  if (length > PrivateDataRoom(call)) {
    Report(Rule::kPrivateDataTooLong, length, " bytes of private data, where ",
           PrivateDataRoom(call), " fit");
    return std::nullopt;
  }
  std::string bytes;
  if (data != nullptr) bytes.assign(static_cast<const char*>(data), length);
  if (auto rewrite = nic().script.private_data_rewrites.extract(call)) rewrite.mapped()(bytes);
  return bytes;
}

// InfiniBand does not carry the length, so the reader always gets the whole room, zero-padded.
void AttachData(CmEvent& event, Call call, std::string_view data) {
  const size_t room = PrivateDataRoom(call);
  const size_t copied = data.copy(event.private_data.data(), room);
  rdma_conn_param& param = event.param.conn;
  param.private_data_len = static_cast<uint8_t>(traits().iwarp ? copied : room);
  if (param.private_data_len > 0) param.private_data = event.private_data.data();
}

ConnectionParameters Record(const rdma_conn_param& param) {
  ConnectionParameters recorded = {param.retry_count,
                                   param.rnr_retry_count,
                                   param.initiator_depth,
                                   param.responder_resources,
                                   {}};
  if (param.private_data != nullptr) {
    recorded.private_data.assign(static_cast<const char*>(param.private_data),
                                 param.private_data_len);
  }
  return recorded;
}

struct ReadDepths {
  uint8_t outbound;
  uint8_t inbound;
};

// Returns the depths that rdma_connect or rdma_accept asks for. If they are not allowed, reports a
// violation and returns nothing.
std::optional<ReadDepths> ChooseReadDepths(const Id& id, const rdma_conn_param& param) {
  const uint8_t most = traits().max_read_depth;
  const uint8_t most_outbound = id.passive ? id.outbound_reads : most;
  ReadDepths depths = {param.initiator_depth, param.responder_resources};
  if (depths.outbound == RDMA_MAX_INIT_DEPTH) depths.outbound = most_outbound;
  // A driver that hides the peer's depths lowers the user's to them.
  if (id.passive && traits().request_omits_read_depths && depths.outbound <= most) {
    depths.outbound = std::min(depths.outbound, most_outbound);
  }
  if (depths.inbound == RDMA_MAX_RESP_RES) depths.inbound = id.passive ? id.inbound_reads : most;
  if (depths.outbound > most_outbound) {
    Report(Rule::kReadDepth, "initiator_depth is ", depths.outbound, ", but the ",
           id.passive ? "peer" : "device", " allows ", most_outbound);
  } else if (depths.inbound > most) {
    Report(Rule::kReadDepth, "responder_resources is ", depths.inbound, ", but the device allows ",
           most);
  } else if (traits().iwarp && !id.passive && depths.outbound == 0) {
    Report(Rule::kReadDepth, "iWARP needs an initiator_depth of at least 1 to connect");
  } else {
    return depths;
  }
  return std::nullopt;
}

// What rdma_connect or rdma_accept sends.
struct Offer {
  ReadDepths depths;
  std::string data;
};

// Returns nothing if the call must fail with EINVAL.
std::optional<Offer> MakeOffer(const Id& id, Call call, const rdma_conn_param* param) {
  if (id.qp == nullptr) {
    Report(Rule::kCallOrder, "an id needs a QP before it connects or accepts");
    return std::nullopt;
  }
  rdma_conn_param defaults = {};
  defaults.initiator_depth = RDMA_MAX_INIT_DEPTH;
  defaults.responder_resources = RDMA_MAX_RESP_RES;
  defaults.retry_count = defaults.rnr_retry_count = 7;
  if (param == nullptr) param = &defaults;
  (call == Call::kConnect ? nic().settings.connect : nic().settings.accept) = Record(*param);
  const std::optional<ReadDepths> depths = ChooseReadDepths(id, *param);
  if (!depths) return std::nullopt;
  std::optional<std::string> data =
      OutgoingData(call, param->private_data, param->private_data_len);
  if (!data) return std::nullopt;
  return Offer{*depths, std::move(*data)};
}

// An event shows the peer's offer from the point of view of its reader.
void AttachOffer(CmEvent& event, Call call, const Offer& offer) {
  event.param.conn.initiator_depth = offer.depths.inbound;
  event.param.conn.responder_resources = offer.depths.outbound;
  AttachData(event, call, offer.data);
}

CmEvent& EndAttempt(Id& id, rdma_cm_event_type type, int status) {
  Unpair(id);
  id.state = State::kClosed;
  return Post(id, type, status);
}

void Reject(Id& id, Rejection why, std::string_view data = {}) {
  const int status = traits().iwarp ? why.iwarp : why.infiniband;
  AttachData(EndAttempt(id, RDMA_CM_EVENT_REJECTED, status), Call::kReject, data);
}

void FailAtRandom(Id& client) {
  switch (Random(4)) {
    case 0:
      Reject(client, kStale);
      break;
    case 1:
      Reject(client, kTimedOut);
      break;
    case 2:
      EndAttempt(client, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
      break;
    default:
      EndAttempt(client, RDMA_CM_EVENT_CONNECT_ERROR, -ECONNABORTED);
  }
}

bool IsUp(const Device* device) {
  return device != nullptr && device->port_up && device->health == Device::Health::kWorking;
}

void SendRequest(Id& client, const Offer& offer) {
  if (client.remote.host == kBlackHoleAddress) return;
  Device* device = DeviceAt(client.remote);
  Id* listener = ListenerAt(client.remote);
  if (!IsUp(device) || !IsUp(&DeviceOf(client.verbs))) {
    EndAttempt(client, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
  } else if (ShouldInject(nic().script.rates.connect_fails)) {
    FailAtRandom(client);
  } else if (listener == nullptr) {
    Reject(client, kNoListener);
  } else if (listener->backlog_left == 0) {
    Reject(client, kRefused);
  } else {
    Id& server = CreateId(listener->channel);
    SetRoute(server, device, client.remote, client.local);
    server.state = State::kRequested;
    server.passive = true;
    server.path = client.path;
    server.known_to_user = false;
    server.outbound_reads = offer.depths.inbound;
    server.inbound_reads = offer.depths.outbound;
    server.peer = &client;
    client.peer = &server;
    --listener->backlog_left;
    CmEvent& event = Post(server, RDMA_CM_EVENT_CONNECT_REQUEST);
    event.listen_id = event.charged_to = listener;
    AttachOffer(event, Call::kConnect,
                traits().request_omits_read_depths ? Offer{{0, 0}, offer.data} : offer);
  }
}

void EstablishServer(Id& server) {
  if (server.state != State::kAccepted) return;
  server.state = State::kConnected;
  Post(server, RDMA_CM_EVENT_ESTABLISHED);
}

// The connecting side's QP becomes ready only now, and only now does InfiniBand tell the peer so.
void EstablishClient(Id& client, CmEvent& event) {
  if (client.state == State::kRemoved) return;
  Qp* qp = QpOf(client);
  if (qp == nullptr || qp->phase != Qp::Phase::kInit) {
    UnpairAndNotify(client);
    client.state = State::kClosed;
    event.event = RDMA_CM_EVENT_CONNECT_ERROR;
    event.status = -EINVAL;
    return;
  }
  if (client.state == State::kAnswered) client.state = State::kConnected;
  qp->read_depth = std::min(client.outbound_reads, event.param.conn.initiator_depth);
  MakeReady(*qp);
  Id* server = client.peer;
  if (server == nullptr || traits().loses_ready_to_use) return;
  if (ShouldInject(nic().script.rates.delay)) {
    After(RandomDelay(), *server, [server] { EstablishServer(*server); });
  } else {
    EstablishServer(*server);
  }
}

bool IsOpen(const Id& id) {
  return id.state == State::kAnswered || id.state == State::kAccepted ||
         id.state == State::kConnected;
}

void Close(Id& id) {
  id.state = State::kClosed;
  if (!traits().iwarp) Post(id, RDMA_CM_EVENT_TIMEWAIT_EXIT);
}

// The peer has disconnected or gone. The id's own QP is left as it is.
void OnPeerClosed(Id& id) {
  if (IsOpen(id)) {
    id.state = State::kDisconnected;
    Post(id, RDMA_CM_EVENT_DISCONNECTED);
  } else if (id.state == State::kDisconnecting) {
    Post(id, RDMA_CM_EVENT_DISCONNECTED);
    Close(id);
  }
}

}  // namespace

void OnFetched(CmEvent& event) {
  Id& id = *static_cast<Id*>(event.id);
  if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
    id.known_to_user = true;
    id.context = event.listen_id->context;
    ++event.charged_to->backlog_left;
  } else if (event.event == RDMA_CM_EVENT_ESTABLISHED && !id.passive) {
    EstablishClient(id, event);
  } else if (event.event == RDMA_CM_EVENT_REJECTED && id.qp != nullptr) {
    Break(*QpOf(id));
  }
}

Id* Unpair(Id& id) {
  Id* peer = std::exchange(id.peer, nullptr);
  if (peer != nullptr) peer->peer = nullptr;
  return peer;
}

void UnpairAndNotify(Id& id) {
  Id* peer = Unpair(id);
  if (peer == nullptr) return;
  if (peer->state == State::kConnecting) {
    Reject(*peer, kAbandoned);
  } else if (peer->state == State::kAccepted && id.state == State::kAnswered) {
    Reject(*peer, kTimedOut);
  } else {
    OnPeerClosed(*peer);
  }
}

extern "C" {

int rdma_connect(rdma_cm_id* id, rdma_conn_param* conn_param) {
  const auto lock = Lock();
  Id* client = BeginCall(id, __func__, Call::kConnect, {State::kRouteResolved});
  if (client == nullptr) return -1;
  const std::optional<Offer> offer = MakeOffer(*client, Call::kConnect, conn_param);
  if (!offer) return FailWithErrno(EINVAL);
  client->state = State::kConnecting;
  client->outbound_reads = offer->depths.outbound;
  SendRequest(*client, *offer);
  return 0;
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* conn_param) {
  const auto lock = Lock();
  Id* server = BeginCall(id, __func__, Call::kAccept, {State::kRequested});
  if (server == nullptr) return -1;
  const std::optional<Offer> offer = MakeOffer(*server, Call::kAccept, conn_param);
  if (!offer || QpOf(*server)->phase != Qp::Phase::kInit) return FailWithErrno(EINVAL);
  // A client that gave up raised no event here; this is how the server finds out.
  Id* client = server->peer;
  if (client == nullptr) return FailWithErrno(traits().iwarp ? ECONNRESET : EINVAL);
  server->state = State::kAccepted;
  client->state = State::kAnswered;
  QpOf(*server)->read_depth = offer->depths.outbound;
  MakeReady(*QpOf(*server));
  AttachOffer(Post(*client, RDMA_CM_EVENT_ESTABLISHED), Call::kAccept, *offer);
  if (traits().iwarp) EstablishServer(*server);
  return 0;
}

int rdma_reject(rdma_cm_id* id, const void* private_data, uint8_t private_data_len) {
  const auto lock = Lock();
  Id* server = BeginCall(id, __func__, Call::kReject, {State::kRequested});
  if (server == nullptr) return -1;
  std::optional<std::string> data = OutgoingData(Call::kReject, private_data, private_data_len);
  if (!data || server->peer == nullptr) return FailWithErrno(EINVAL);
  if (ShouldInject(nic().script.rates.connect_fails)) data->clear();
  server->state = State::kClosed;
  Reject(*server->peer, kRefused, *data);
  return 0;
}

int rdma_notify(rdma_cm_id* id, ibv_event_type event) {
  const auto lock = Lock();
  Id* server = BeginCall(id, __func__, Call::kNotify, kAnyState);
  if (server == nullptr) return -1;
  if (event != IBV_EVENT_COMM_EST || traits().iwarp) return FailWithErrno(EINVAL);
  if (server->state == State::kConnected) return FailWithErrno(EISCONN);
  if (server->state != State::kAccepted) return FailWithErrno(EINVAL);
  EstablishServer(*server);
  return 0;
}

int rdma_disconnect(rdma_cm_id* id) {
  const auto lock = Lock();
  Id* live = BeginCall(id, __func__, Call::kDisconnect, kAnyState);
  if (live == nullptr) return -1;
  if (id->verbs == nullptr) {
    Report(Rule::kCallOrder, "rdma_disconnect on an id that has no device crashes librdmacm");
    return FailWithErrno(EINVAL);
  }
  if (id->qp != nullptr) Stop(*QpOf(*live));
  if (IsOpen(*live)) {
    live->state = State::kDisconnecting;
    // InfiniBand waits for the peer's user to answer; under iWARP, TCP answers for it.
    if (traits().iwarp && live->peer != nullptr) OnPeerClosed(*live);
  } else if (live->state == State::kDisconnected) {
    Close(*live);
  } else {
    const bool again = live->state == State::kDisconnecting || live->state == State::kClosed;
    return again ? 0 : FailWithErrno(EINVAL);
  }
  if (live->peer != nullptr) OnPeerClosed(*live->peer);
  return 0;
}

}  // extern "C"

}  // namespace darpc::simnic
