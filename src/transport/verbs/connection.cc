#include "src/transport/verbs/connection.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>

#include "src/base/errors.h"
#include "src/base/limits.h"

namespace darpc::internal::verbs {
namespace {

// The send queue keeps entries beyond its depth: one for a probe, and some for the OneSidedQueue.
// Devices round queues up to a power of two, and with the default depths little is lost to that.
constexpr int kProbeEntries = 1;
constexpr int kMostOneSidedEntries = 30;

constexpr int kMostReads = 16;
constexpr int kMostFullMoves = 8;

// No query tells a device's inline limit. These are the limits of the providers that have a low
// one.
constexpr std::array kKnownInlineLimits = {512, 216, 128, 101, 96, 80, 48, 0};

int LongestQueue(const ibv_device_attr& limits) {
  return std::min(limits.max_qp_wr, limits.max_cqe / 2);
}

int OneSidedEntries(const ibv_device_attr& limits) {
  return std::clamp(LongestQueue(limits) / 8, 2, kMostOneSidedEntries);
}

int SendEntries(const LinkOptions& options, const ibv_device_attr& limits) {
  return options.send_queue_depth + kProbeEntries + OneSidedEntries(limits);
}

// Estimates what a queue pair pins by the layout of mlx5, whose entries are the largest.
size_t QueuePairSize(const LinkOptions& options, const ibv_device_attr& limits) {
  const size_t send_entry = std::max<size_t>(256, RoundUp(options.inline_size + 36, 64));
  const size_t receive_entry = 16;
  return RoundUp(std::bit_ceil(send_entry * SendEntries(options, limits)) +
                     std::bit_ceil(receive_entry * options.receive_queue_depth),
                 PageSize());
}

LinkOptions FitToDevice(LinkOptions options, const ibv_device_attr& limits) {
  const int most = std::max(LongestQueue(limits), kMinReceiveSlots);
  options.receive_queue_depth = std::min(options.receive_queue_depth, most);
  options.send_queue_depth =
      std::clamp(most - kProbeEntries - OneSidedEntries(limits), 1, options.send_queue_depth);
  return options;
}

}  // namespace

absl::StatusOr<Managed<Connection>> Connection::Create(CmId& id, const LinkOptions& options,
                                                       const std::shared_ptr<LoopInterface>& loop) {
  absl::StatusOr<std::shared_ptr<Instance>> instance = Instance::For(id);
  DARPC_RETURN_IF_ERROR(instance.status());
  const absl::StatusOr<ProtectionDomain*> domain = (*instance)->DomainFor(TrustOf(options));
  DARPC_RETURN_IF_ERROR(domain.status());
  const LinkOptions fitted = FitToDevice(options, (*instance)->limits());
  const int entries = fitted.receive_queue_depth + SendEntries(fitted, (*instance)->limits());
  absl::StatusOr<CqReservation> reservation =
      (*instance)->ReserveCq(loop, entries, fitted.connections_per_cq);
  DARPC_RETURN_IF_ERROR(reservation.status());

  Managed<Connection> connection(new Connection(**domain, fitted, *std::move(reservation)));
  DARPC_RETURN_IF_ERROR(connection->receive_slots_.TakeEssential(kMinReceiveSlots));
  DARPC_RETURN_IF_ERROR(connection->send_slots_.TakeEssential(1));
  DARPC_RETURN_IF_ERROR(connection->CreateQueuePair(id));
  connection->id_.emplace(std::move(id));
  (*instance)->Add(*connection);
  return connection;
}

Connection::Connection(ProtectionDomain& domain, const LinkOptions& options,
                       CqReservation reservation)
    : instance_(domain.instance().shared_from_this()),
      domain_(domain),
      options_(options),
      reservation_(std::move(reservation)),
      close_handle_(cluster().loop()),
      receive_slots_(domain, options.slot_size, Purpose::kReceiving),
      send_slots_(domain, options.slot_size, Purpose::kSending),
      initiator_depth_(std::min(kMostReads, instance_->limits().max_qp_init_rd_atom)),
      responder_resources_(std::min(kMostReads, instance_->limits().max_qp_rd_atom)) {}

void Connection::DestroyQueuePair() {
  if (!id_.has_value()) return;
  instance_->Remove(*this);
  rdma_disconnect(id_->get());  // This fails harmlessly unless the peer has to be told.
  windows_.clear();             // A bound window may hold its queue pair.
  rdma_destroy_qp(id_->get());
  id_.reset();
  pinned_queues_.reset();
}

size_t Connection::one_sided_entries() const { return OneSidedEntries(instance_->limits()); }

// A READ beyond the depth stalls all that is behind it in the send queue, but a small one not for
// long.
OneSided::Capacity Connection::move_capacity() const {
  const int entries = OneSidedEntries(instance_->limits());
  return {.moves = one_sided_entries(),
          .bytes = std::min({initiator_depth_, kMostFullMoves, entries / 2}) * OneSided::kMaxMove};
}

std::optional<int> Connection::traffic_class() const {
  const rdma_route& route = id()->route;
  if (instance_->is_iwarp() || route.num_paths == 0) return std::nullopt;
  return route.path_rec->traffic_class;
}

ibv_mw* Connection::AddWindow() {
  if (windows_.size() == kMaxOffers) return nullptr;
  MwHandle window(ibv_alloc_mw(&domain_.pd(), IBV_MW_TYPE_2));
  return window != nullptr ? windows_.emplace_back(std::move(window)).get() : nullptr;
}

absl::Status Connection::CreateQueuePair(const CmId& id) {
  const std::string failure = Cat("cannot create a queue pair on ", instance_->name());
  auto pinned = ReservePinned(Purpose::kSending, Priority::kEssential,
                              QueuePairSize(options_, instance_->limits()));
  if (!pinned.ok()) return Prefixed(failure, pinned.status());
  pinned_queues_.emplace(*std::move(pinned));
  for (;;) {
    ibv_qp_init_attr attributes = {};
    attributes.send_cq = attributes.recv_cq = &cluster().cq();
    attributes.qp_type = IBV_QPT_RC;
    attributes.cap.max_send_wr = SendEntries(options_, instance_->limits());
    attributes.cap.max_recv_wr = options_.receive_queue_depth;
    attributes.cap.max_send_sge = attributes.cap.max_recv_sge = 1;
    attributes.cap.max_inline_data = options_.inline_size;
    if (rdma_create_qp(id.get(), &domain_.pd(), &attributes) == 0) {
      options_.inline_size =
          std::min(options_.inline_size, static_cast<int>(attributes.cap.max_inline_data));
      return absl::OkStatus();
    }
    if (options_.inline_size == 0 || errno == ENOMEM || errno == EPERM)
      return PinningError(failure, errno);
    options_.inline_size =
        *std::ranges::upper_bound(kKnownInlineLimits, options_.inline_size, std::greater());
  }
}

std::vector<std::byte> Connection::OwnPreamble(std::optional<int> core) const {
  return EncodePreamble(PreambleOf(Transport::kRdma, options_, core, domain_.probe_source()));
}

rdma_conn_param Connection::Parameters(std::span<const std::byte> preamble) const {
  rdma_conn_param parameters = {};
  parameters.private_data = preamble.data();
  parameters.private_data_len = preamble.size();
  parameters.responder_resources = responder_resources_;
  parameters.initiator_depth = initiator_depth_;
  parameters.retry_count = options_.retry_count;
  parameters.rnr_retry_count = options_.rnr_retry_count;
  return parameters;
}

absl::Status Connection::Connect(std::optional<int> core) {
  const std::vector<std::byte> preamble = OwnPreamble(core);
  rdma_conn_param parameters = Parameters(preamble);
  if (rdma_connect(id_->get(), &parameters) != 0) return SystemError("rdma_connect failed", errno);
  return absl::OkStatus();
}

void Connection::Prepare(const CmEvent& offer) {
  id_->set_handler(*this);
  // irdma leaves the depths out of a request, and agrees on them by itself. No iWARP peer has 0.
  if (instance_->is_iwarp() && (offer.initiator_depth == 0 || offer.responder_resources == 0))
    return;
  // The event's values are already turned to this side's view.
  initiator_depth_ = std::min(initiator_depth_, offer.initiator_depth);
  responder_resources_ = std::min(responder_resources_, offer.responder_resources);
}

void Connection::Accept() {
  const std::vector<std::byte> preamble = OwnPreamble(std::nullopt);
  rdma_conn_param parameters = Parameters(preamble);
  if (rdma_accept(id_->get(), &parameters) != 0) Break(SystemError("rdma_accept failed", errno));
}

void Connection::OnCmEvent(CmEvent& event) {
  switch (event.type) {
    case RDMA_CM_EVENT_DISCONNECTED:
      return Break(PeerClosed());
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
      return instance_->OnDeviceRemoved();
    case RDMA_CM_EVENT_REJECTED:
    case RDMA_CM_EVENT_UNREACHABLE:
    case RDMA_CM_EVENT_CONNECT_ERROR:
      return Break(absl::UnavailableError(
          Cat("the peer did not complete the connection: ", rdma_event_str(event.type))));
    default:
      return;
  }
}

// Data has overtaken the handshake's last message. If that has since arrived, EISCONN is harmless.
void Connection::NotifyEstablished() { rdma_notify(id_->get(), IBV_EVENT_COMM_EST); }

}  // namespace darpc::internal::verbs
