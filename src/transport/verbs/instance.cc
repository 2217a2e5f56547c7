#include "src/transport/verbs/instance.h"

#include <algorithm>
#include <bit>
#include <cerrno>

#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/transport/verbs/cluster.h"
#include "src/transport/verbs/connection.h"

namespace darpc::internal::verbs {
namespace {

constexpr size_t kFirstCqsPerBudget = 128;

}  // namespace

absl::StatusOr<std::shared_ptr<Instance>> Instance::For(const CmId& id) {
  ibv_context& context = *id->verbs;
  thread_local WeakSet<Instance> instances;
  const auto serves = [&](const Instance& i) { return &i.context_ == &context && !i.failed_; };
  if (auto instance = instances.Find(serves)) return instance;

  std::shared_ptr<Instance> instance(new Instance(context), DeleteOnManager());
  DARPC_RETURN_IF_ERROR(instance->Open(id));
  return instances.Add(std::move(instance));
}

Instance::Instance(ibv_context& context)
    : context_(context), name_(ibv_get_device_name(context.device)) {}

Instance::~Instance() = default;

absl::Status Instance::Open(const CmId& first) {
  DARPC_RETURN_IF_ERROR(BindKeepAliveId(SocketAddress(first->route.addr.src_addr).WithPort(0)));
  DARPC_RETURN_IF_ERROR(SetNonBlocking(context_.async_fd));
  DiscardAsyncEvents();
  if (const int error = ibv_query_device(&context_, &limits_); error != 0) {
    return SystemError(Cat("cannot query ", name_), error);
  }
  return async_events_.Start(context_.async_fd, Watch::For::kInput);
}

absl::Status Instance::BindKeepAliveId(SocketAddress local) {
  absl::StatusOr<CmId> id = CmId::Create(*this);
  DARPC_RETURN_IF_ERROR(id.status());
  if (rdma_bind_addr(id->get(), local.get()) != 0) {
    return SystemError(Cat("cannot bind an rdma_cm identifier on ", name_), errno);
  }
  // Where routing and addresses disagree about the device, there is no way to hold it.
  if ((*id)->verbs == &context_) keep_alive_id_.emplace(*std::move(id));
  return absl::OkStatus();
}

void Instance::OnCmEvent(CmEvent& event) {
  if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) OnDeviceRemoved();
}

void Instance::OnDeviceRemoved() {
  Fail("the device was removed");
  if (!std::exchange(removed_, true)) ForgetRemovedDevices();
}

// The context outlives its Instances and queues events meanwhile. Those events concern no
// connection of this Instance, and a fault that persists makes the next verb fail.
void Instance::DiscardAsyncEvents() {
  ibv_async_event event = {};
  while (ibv_get_async_event(&context_, &event) == 0) ibv_ack_async_event(&event);
}

absl::StatusOr<ProtectionDomain*> Instance::DomainFor(Trust trust) {
  if (const auto found = domains_.find(trust); found != domains_.end()) return found->second.get();
  auto domain = std::make_unique<ProtectionDomain>(*this, trust);
  DARPC_RETURN_IF_ERROR(domain->Open());
  return (domains_[trust] = std::move(domain)).get();
}

absl::StatusOr<CqReservation> Instance::ReserveCq(const std::shared_ptr<LoopInterface>& loop,
                                                  int entries, int connections_per_cq) {
  const auto has_room = [&](const VerbsCluster& cluster) {
    return cluster.loop() == loop && cluster.HasRoom(entries, connections_per_cq);
  };
  if (auto cluster = clusters_.Find(has_room)) return CqReservation(std::move(cluster), entries);

  // A CQ is pinned memory and cannot grow on every device. So a Loop's first CQ takes a small part
  // of the budget, and each further CQ is as large as its others together. They share one
  // interrupt.
  int64_t present = 0;
  std::optional<int> vector;
  clusters_.ForEach([&](const VerbsCluster& cluster) {
    if (cluster.loop() != loop) return;
    present += cluster.cq().cqe + 1;
    vector = cluster.vector();
  });
  if (!vector.has_value()) vector = next_vector_++ % std::max(context_.num_comp_vectors, 1);
  const uint64_t affordable =
      std::max<uint64_t>(present, PinnedBudget() / kFirstCqsPerBudget / VerbsCluster::kEntrySize);
  const uint64_t connections = (std::bit_floor(affordable | 1) - 1) / entries;
  auto cluster = VerbsCluster::Create(
      shared_from_this(), loop, entries,
      static_cast<int>(std::clamp<uint64_t>(connections, 1, connections_per_cq)), *vector);
  DARPC_RETURN_IF_ERROR(cluster.status());
  return CqReservation(clusters_.Add(*std::move(cluster)), entries);
}

void Instance::Add(Connection& connection) {
  if (idle()) {
    for (const auto& [trust, domain] : domains_) domain->registry().SetDeviceIdle(false);
  }
  connections_.PushBack(connection);
}

void Instance::Remove(Connection& connection) {
  connection.Unlink();
  if (!idle()) return;
  for (const auto& [trust, domain] : domains_) domain->registry().SetDeviceIdle(true);
}

void Instance::Fail(std::string_view what_happened) {
  if (std::exchange(failed_, true)) return;
  async_events_.Stop();
  for (const auto& [trust, domain] : domains_) domain->registry().Abandon();
  const absl::Status why = absl::UnavailableError(Cat(name_, ": ", what_happened));
  Log(LogLevel::kError, MessageOf(why));
  connections_.ForEach([&](Connection& connection) { connection.Break(why); });
}

void Instance::HandleAsyncEvent() {
  ibv_async_event event = {};
  if (ibv_get_async_event(&context_, &event) != 0) {
    if (errno == EIO) Fail("the device is gone");
    return;
  }
  Handle(event);
  ibv_ack_async_event(&event);
}

void Instance::Handle(const ibv_async_event& event) {
  const char* const what = ibv_event_type_str(event.event_type);
  // Objects are matched by address, as the application may have its own on this context.
  const auto for_each = [this](auto is_affected, auto action) {
    connections_.ForEach([&](Connection& connection) {
      if (is_affected(connection)) action(connection);
    });
  };
  const auto on_qp = [&](const Connection& c) { return &c.qp() == event.element.qp; };
  const auto on_cq = [&](const Connection& c) { return &c.cluster().cq() == event.element.cq; };
  const auto end = [&](Connection& c) { c.Break(absl::UnavailableError(Cat(name_, ": ", what))); };

  switch (event.event_type) {
    case IBV_EVENT_COMM_EST:
      return for_each(on_qp, [](Connection& c) { c.NotifyEstablished(); });
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
      return for_each(on_qp, end);
    case IBV_EVENT_PORT_ERR:  // Queue pairs outlast a short outage, and fail by themselves
                              // otherwise.
      return Log(LogLevel::kWarning, Cat(name_, ": port ", event.element.port_num, " is down"));
    case IBV_EVENT_PORT_ACTIVE:
      return Log(LogLevel::kInfo, Cat(name_, ": port ", event.element.port_num, " is up"));
    case IBV_EVENT_CQ_ERR:
      if (auto cluster = clusters_.Find([&](auto& c) { return &c.cq() == event.element.cq; })) {
        cluster->Retire();
      }
      return for_each(on_cq, end);
    case IBV_EVENT_DEVICE_FATAL:
      return Fail("the device has failed");
    default:
      return;
  }
}

}  // namespace darpc::internal::verbs
