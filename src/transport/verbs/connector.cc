// The client's side of connection set-up: address, route, then connect.

#include <cerrno>

#include "src/base/errors.h"
#include "src/base/fd.h"
#include "src/transport/verbs/link.h"
#include "src/transport/verbs/verbs.h"

namespace darpc::internal::verbs {
namespace {

// This bounds each of the two lookups. The caller's own deadline usually comes first.
constexpr int kLookupTimeoutMs = 10'000;

// InfiniBand and RoCE reject with this reason when no listener has the port.
constexpr int kInvalidServiceId = 8;

class VerbsConnector final : public Connector, private CmHandler {
 public:
  explicit VerbsConnector(ConnectRequest request) : request_(std::move(request)) {}

  absl::Status Start() {
    absl::StatusOr<CmId> id = CmId::Create(*this);
    DARPC_RETURN_IF_ERROR(id.status());
    id_.emplace(*std::move(id));
    sockaddr* const source = request_.source.has_value() ? request_.source->get() : nullptr;
    if (rdma_resolve_addr(id_->get(), source, request_.address.get(), kLookupTimeoutMs) != 0) {
      return LookupError(errno);
    }
    return absl::OkStatus();
  }

 private:
  void OnCmEvent(CmEvent& event) override {
    const absl::Status status = Advance(event);
    if (status.ok()) return;
    connection_.reset();
    id_.reset();
    request_.done(status);
  }

  absl::Status Advance(const CmEvent& event) {
    switch (event.type) {
      case RDMA_CM_EVENT_ADDR_RESOLVED:
        return ResolveRoute();
      case RDMA_CM_EVENT_ROUTE_RESOLVED:
        return SendRequest();
      case RDMA_CM_EVENT_ESTABLISHED:
        return Finish(event);
      case RDMA_CM_EVENT_ADDR_ERROR:
      case RDMA_CM_EVENT_ROUTE_ERROR:
        return LookupError(-event.status);
      case RDMA_CM_EVENT_UNREACHABLE:
        return ConnectError(ConnectFailure::kNoRoute, "no route: the host does not answer");
      case RDMA_CM_EVENT_REJECTED:
        return RejectError(event);
      case RDMA_CM_EVENT_DEVICE_REMOVAL:
        ForgetRemovedDevices();
        return ConnectError(ConnectFailure::kNoDevice, "the RDMA device was removed");
      case RDMA_CM_EVENT_CONNECT_ERROR:
      case RDMA_CM_EVENT_DISCONNECTED:
        return absl::UnavailableError(Cat("the connection broke during set-up: ",
                                          rdma_event_str(event.type), ", status ", event.status));
      default:
        return absl::OkStatus();
    }
  }

  absl::Status ResolveRoute() {
    DARPC_RETURN_IF_ERROR(id_->SetTrafficClass(request_.link));
    id_->SetAckTimeout(request_.link);
    if (rdma_resolve_route(id_->get(), kLookupTimeoutMs) != 0) return LookupError(errno);
    return absl::OkStatus();
  }

  absl::Status SendRequest() {
    auto connection = Connection::Create(*id_, request_.link, request_.loop);
    DARPC_RETURN_IF_ERROR(connection.status());
    connection_ = *std::move(connection);
    return connection_->Connect(request_.core);
  }

  absl::Status Finish(const CmEvent& event) {
    const absl::StatusOr<Preamble> theirs = DecodePreamble(event.private_data);
    DARPC_RETURN_IF_ERROR(theirs.status());
    connection_->Prepare(event);
    request_.done(std::make_unique<VerbsLink>(std::move(connection_), *theirs, Side::kClient));
    return absl::OkStatus();
  }

  absl::Status LookupError(int error) const {
    DARPC_RETURN_IF_ERROR(CheckSpareDescriptors());  // A lookup opens the device.
    const std::string host =
        Cat(request_.address.host(),
            request_.source.has_value() ? " from " + request_.source->host() : "");
    switch (error) {
      case ENODEV:
      case ENOENT:
      case EADDRNOTAVAIL:
        return ConnectError(ConnectFailure::kNoDevice,
                            Cat("no RDMA device reaches ", host, " (see rdma link)"));
      case ENETUNREACH:
      case EHOSTUNREACH:
      case ENETDOWN:
      case ETIMEDOUT:
      case ENODATA:
      case ENXIO:
        return ConnectError(ConnectFailure::kNoRoute,
                            Cat("no route to ", host, ": ", ErrnoText(error)));
      default:
        return SystemError(Cat("cannot find a route to ", host), error);
    }
  }

  static absl::Status RejectError(const CmEvent& event) {
    if (IsPreamble(event.private_data)) {
      DARPC_RETURN_IF_ERROR(DecodePreamble(event.private_data).status());
    }
    if (event.status == kInvalidServiceId || event.status == -ECONNREFUSED) {
      return ConnectError(ConnectFailure::kNobodyListening, "nobody is listening");
    }
    // On iWARP a plain TCP listener resets the request, and that listener may be the server's own.
    if (event.status == -ECONNRESET) {
      return ConnectError(ConnectFailure::kNobodyListening,
                          "nobody is listening for RDMA: the connection was reset");
    }
    return Rejection(absl::UnavailableError(Cat("no reason arrived, status ", event.status)));
  }

  ConnectRequest request_;
  std::optional<CmId> id_;  // It moves into the Connection.
  Managed<Connection> connection_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Connector>> Connect(ConnectRequest request) {
  if (request.address.is_loopback() || request.address.is_wildcard()) {
    return ConnectError(ConnectFailure::kNoDevice, kLoopbackProblem);
  }
  auto connector = std::make_unique<VerbsConnector>(std::move(request));
  DARPC_RETURN_IF_ERROR(connector->Start());
  return connector;
}

}  // namespace darpc::internal::verbs
