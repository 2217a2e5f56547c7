#include "tests/support/simnic/connection_pair.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>

#include "tests/support/simnic/address.h"

namespace darpc::simnic {
namespace {

// Only a test that has failed waits this long.
constexpr int kTimeoutMs = 60'000;

bool WaitReadable(int fd, int timeout_ms) {
  pollfd request = {.fd = fd, .events = POLLIN, .revents = 0};
  return poll(&request, 1, timeout_ms) == 1;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Outcome& outcome) {
  return out << outcome.wr_id << ": " << ibv_wc_status_str(outcome.status);
}

Side::Side() : events(rdma_create_event_channel()) {
  fcntl(events->fd, F_SETFL, O_NONBLOCK);
  param.initiator_depth = param.responder_resources = 1;
}

Side::~Side() {
  DestroyId();
  if (cq != nullptr) ibv_destroy_cq(cq);
  if (channel != nullptr) ibv_destroy_comp_channel(channel);
  if (mr != nullptr) ibv_dereg_mr(mr);
  if (pd != nullptr) ibv_dealloc_pd(pd);
  rdma_destroy_event_channel(events);
}

rdma_cm_id* Side::NewId() const {
  rdma_cm_id* created = nullptr;
  EXPECT_EQ(rdma_create_id(events, &created, nullptr, RDMA_PS_TCP), 0);
  return created;
}

void Side::CreateResources() {
  if (pd != nullptr) return;
  pd = ibv_alloc_pd(id->verbs);
  mr = ibv_reg_mr(pd, memory.data(), memory.size(), access);
  channel = ibv_create_comp_channel(id->verbs);
  fcntl(channel->fd, F_SETFL, O_NONBLOCK);
  cq = ibv_create_cq(id->verbs, cq_entries, this, channel, 0);
}

int Side::CreateQp() {
  CreateResources();
  ibv_qp_init_attr attributes = {};
  attributes.qp_context = this;
  attributes.send_cq = attributes.recv_cq = cq;
  attributes.cap = cap;
  attributes.qp_type = IBV_QPT_RC;
  return rdma_create_qp(id, pd, &attributes);
}

void Side::DestroyId() {
  if (id == nullptr) return;
  if (id->qp != nullptr) rdma_destroy_qp(id);
  EXPECT_EQ(rdma_destroy_id(std::exchange(id, nullptr)), 0);
}

Event Side::NextEvent() const {
  rdma_cm_event* event = nullptr;
  if (rdma_get_cm_event(events, &event) != 0) {
    ADD_FAILURE() << "there is no rdma_cm event";
    return {};
  }
  Event copy = {event->event, event->status, event->id, event->param.conn, {}};
  if (copy.param.private_data != nullptr) {
    copy.data.assign(static_cast<const char*>(copy.param.private_data),
                     copy.param.private_data_len);
  }
  rdma_ack_cm_event(event);
  return copy;
}

EventTypes Side::Events() const {
  EventTypes types;
  while (IsReadable(events->fd)) types.push_back(NextEvent().type);
  return types;
}

ibv_send_wr Side::MakeSend(uint64_t n, std::string_view text) {
  text.copy(slot(n), kSlotBytes);
  ibv_send_wr wr = {};
  wr.wr_id = n;
  wr.sg_list = &sges[n % kSlots];
  *wr.sg_list = {reinterpret_cast<uintptr_t>(slot(n)), static_cast<uint32_t>(text.size()),
                 mr->lkey};
  wr.num_sge = text.empty() ? 0 : 1;
  wr.opcode = IBV_WR_SEND;
  wr.send_flags = IBV_SEND_SIGNALED;
  return wr;
}

ibv_send_wr Side::MakeTransfer(ibv_wr_opcode opcode, uint64_t n, Side& peer, uint32_t length) {
  ibv_send_wr wr = MakeSend(n, Text(n, length));
  wr.opcode = opcode;
  wr.wr.rdma = {reinterpret_cast<uintptr_t>(peer.slot(n)), peer.mr->rkey};
  return wr;
}

int Side::Post(ibv_send_wr wr) const {
  ibv_send_wr* bad = nullptr;
  return ibv_post_send(id->qp, &wr, &bad);
}

int Side::Send(uint64_t n, std::string_view text, unsigned flags) {
  ibv_send_wr wr = MakeSend(n, text);
  wr.send_flags = flags;
  return Post(wr);
}

int Side::Receive(uint64_t n, uint32_t length) {
  ibv_sge sge = {reinterpret_cast<uintptr_t>(slot(n)), length, mr->lkey};
  ibv_recv_wr wr = {.wr_id = n, .next = nullptr, .sg_list = &sge, .num_sge = 1};
  ibv_recv_wr* bad = nullptr;
  return ibv_post_recv(id->qp, &wr, &bad);
}

std::vector<ibv_wc> Side::PollWcs() const {
  std::vector<ibv_wc> wcs(kSlots);
  const int count = ibv_poll_cq(cq, kSlots, wcs.data());
  EXPECT_GE(count, 0);
  wcs.resize(std::max(count, 0));
  return wcs;
}

Outcomes Side::Poll() const {
  Outcomes outcomes;
  for (const ibv_wc& wc : PollWcs()) outcomes.push_back({wc.wr_id, wc.status});
  return outcomes;
}

Outcomes Side::Await(size_t count) const {
  Outcomes outcomes;
  for (;;) {
    Notifications();
    EXPECT_EQ(ibv_req_notify_cq(cq, 0), 0);
    for (const Outcome& outcome : Poll()) outcomes.push_back(outcome);
    if (outcomes.size() >= count) return outcomes;
    if (!WaitReadable(channel->fd, kTimeoutMs)) {
      ADD_FAILURE() << "no completion came";
      return outcomes;
    }
  }
}

int Side::Notifications() const {
  int count = 0;
  ibv_cq* notified = nullptr;
  void* context = nullptr;
  for (; ibv_get_cq_event(channel, &notified, &context) == 0; ++count) {
    EXPECT_EQ(context, this);
    ibv_ack_cq_events(notified, 1);
  }
  return count;
}

ConnectionPair::~ConnectionPair() {
  if (listener != nullptr) rdma_destroy_id(listener);
}

void ConnectionPair::Listen(const char* host, int backlog) {
  listener = server.NewId();
  ASSERT_EQ(Bind(listener, host), 0);
  ASSERT_EQ(rdma_listen(listener, backlog), 0);
}

void ConnectionPair::Route(const char* host) {
  if (listener == nullptr) Listen();
  client.id = client.NewId();
  ASSERT_EQ(Resolve(client.id, host, port()), 0);
  ASSERT_EQ(client.NextEvent().type, RDMA_CM_EVENT_ADDR_RESOLVED);
  ASSERT_EQ(rdma_resolve_route(client.id, 1000), 0);
  ASSERT_EQ(client.NextEvent().type, RDMA_CM_EVENT_ROUTE_RESOLVED);
  ASSERT_EQ(client.CreateQp(), 0);
}

Event ConnectionPair::Request() {
  if (client.id == nullptr) Route();
  EXPECT_EQ(rdma_connect(client.id, &client.param), 0);
  Event request = server.NextEvent();
  EXPECT_EQ(request.type, RDMA_CM_EVENT_CONNECT_REQUEST);
  server.id = request.id;
  EXPECT_EQ(server.CreateQp(), 0);
  return request;
}

Event ConnectionPair::Accept() {
  if (server.id == nullptr) Request();
  EXPECT_EQ(rdma_accept(server.id, &server.param), 0);
  Event established = client.NextEvent();
  EXPECT_EQ(established.type, RDMA_CM_EVENT_ESTABLISHED);
  return established;
}

void ConnectionPair::Connect() {
  Accept();
  if (!IsReadable(server.events->fd)) rdma_notify(server.id, IBV_EVENT_COMM_EST);
  EXPECT_EQ(server.NextEvent().type, RDMA_CM_EVENT_ESTABLISHED);
}

uint16_t ConnectionPair::port() const { return ntohs(rdma_get_src_port(listener)); }

int Bind(rdma_cm_id* id, const char* host, uint16_t port) {
  sockaddr_storage address = Address{host, port}.ToSockaddr();
  return rdma_bind_addr(id, reinterpret_cast<sockaddr*>(&address));
}

int Resolve(rdma_cm_id* id, const char* host, uint16_t port) {
  sockaddr_storage address = Address{host, port}.ToSockaddr();
  return rdma_resolve_addr(id, nullptr, reinterpret_cast<sockaddr*>(&address), 1000);
}

bool IsReadable(int fd) { return WaitReadable(fd, 0); }

AsyncEventTypes AsyncEvents(ibv_context* context) {
  AsyncEventTypes types;
  ibv_async_event event;
  while (IsReadable(context->async_fd) && ibv_get_async_event(context, &event) == 0) {
    types.push_back(event.event_type);
    ibv_ack_async_event(&event);
  }
  return types;
}

}  // namespace darpc::simnic
