// The server's side of connection set-up.

#include <cerrno>

#include "src/base/errors.h"
#include "src/base/fd.h"
#include "src/base/log.h"
#include "src/transport/verbs/link.h"
#include "src/transport/verbs/verbs.h"

namespace darpc::internal::verbs {
namespace {

class VerbsListener final : public Listener, private CmHandler {
 public:
  explicit VerbsListener(const ListenRequest& request) : request_(request) {}

  absl::Status Start() {
    absl::StatusOr<CmId> id = CmId::Create(*this);
    if (ConnectFailureOf(id.status()) == ConnectFailure::kNoDevice) {
      return absl::FailedPreconditionError(id.status().message());
    }
    DARPC_RETURN_IF_ERROR(id.status());
    id_.emplace(*std::move(id));
    DARPC_RETURN_IF_ERROR(id_->SetPathOptions(request_.settings.link));

    // A restarted server need not wait for its old connections to go. Listening is still exclusive.
    int on = 1;
    rdma_set_option(id_->get(), RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, &on, sizeof on);
    if (rdma_bind_addr(id_->get(), request_.address.get()) != 0 ||
        rdma_listen(id_->get(), request_.settings.backlog) != 0) {
      return ListenError(errno);
    }
    port_ = ntohs(rdma_get_src_port(id_->get()));
    return absl::OkStatus();
  }

  uint16_t port() const override { return port_; }

 private:
  absl::Status ListenError(int error) const {
    if (error == EADDRINUSE) return absl::AlreadyExistsError("the port is in use");
    DARPC_RETURN_IF_ERROR(CheckSpareDescriptors());  // Binding opens the device.
    if (error == ENODEV || error == EADDRNOTAVAIL || error == ENOENT) {
      return absl::FailedPreconditionError(
          Cat("no RDMA device has the address ", request_.address.host(), " (see rdma link)"));
    }
    return SystemError("cannot bind an rdma_cm identifier", error);
  }

  void OnCmEvent(CmEvent& event) override {
    if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
      if (const absl::Status status = Admit(event); !status.ok()) Refuse(*event.new_id, status);
    } else if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
      Log(LogLevel::kError,
          Cat("no longer listening on rdma://", request_.address.WithPort(port_).ToString(),
              ": the device was removed"));
      id_.reset();
      ForgetRemovedDevices();
    }
  }

  absl::Status Admit(CmEvent& request) {
    const absl::StatusOr<Preamble> theirs = DecodePreamble(request.private_data);
    DARPC_RETURN_IF_ERROR(theirs.status());
    return request_.settings.acceptor->Accept(
        theirs->core, [&](const std::shared_ptr<LoopInterface>& loop) -> LinkOrError {
          DARPC_RETURN_IF_ERROR(request.new_id->SetPathOptions(request_.settings.link));
          auto connection = Connection::Create(*request.new_id, request_.settings.link, loop);
          DARPC_RETURN_IF_ERROR(connection.status());
          (*connection)->Prepare(request);
          return std::make_unique<VerbsLink>(*std::move(connection), *theirs, Side::kServer);
        });
  }

  static void Refuse(const CmId& id, const absl::Status& why) {
    const std::vector<std::byte> refusal = EncodeRefusal(why);
    rdma_reject(id.get(), refusal.data(), refusal.size());
  }

  ListenRequest request_;
  std::optional<CmId> id_;
  uint16_t port_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listen(ListenRequest request) {
  if (request.address.is_loopback()) return absl::FailedPreconditionError(kLoopbackProblem);
  auto listener = std::make_unique<VerbsListener>(request);
  DARPC_RETURN_IF_ERROR(listener->Start());
  return listener;
}

}  // namespace darpc::internal::verbs
