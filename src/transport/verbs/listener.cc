// The server's side of connection set-up.

#include <cerrno>
#include <list>

#include "src/base/errors.h"
#include "src/base/fd.h"
#include "src/base/log.h"
#include "src/transport/verbs/link.h"
#include "src/transport/verbs/verbs.h"

namespace darpc::internal::verbs {
namespace {

constexpr absl::Duration kFirstRestartDelay = absl::Milliseconds(10);
constexpr absl::Duration kLongestRestartDelay = absl::Seconds(1);

class VerbsListener final : public Listener, private CmHandler {
 public:
  explicit VerbsListener(ListenRequest request) : request_(std::move(request)) {}

  absl::Status Start() {
    absl::StatusOr<CmId> id = CmId::Create(*this);
    if (ConnectFailureOf(id.status()) == ConnectFailure::kNoDevice) {
      return absl::FailedPreconditionError(id.status().message());
    }
    DARPC_RETURN_IF_ERROR(id.status());
    id_.emplace(*std::move(id));
    DARPC_RETURN_IF_ERROR(id_->SetTrafficClass(request_.settings.link));

    // A restarted server need not wait for its old connections to go. Listening is still exclusive.
    int on = 1;
    rdma_set_option(id_->get(), RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, &on, sizeof on);
    if (rdma_bind_addr(id_->get(), request_.address.get()) != 0 ||
        rdma_listen(id_->get(), request_.settings.backlog) != 0) {
      return ListenError(errno);
    }
    request_.address = request_.address.WithPort(ntohs(rdma_get_src_port(id_->get())));
    return absl::OkStatus();
  }

  uint16_t port() const override { return request_.address.port(); }

  bool may_take_tcp_port() const override {
    const ibv_context* const context = id_.has_value() ? (*id_)->verbs : nullptr;
    return context != nullptr && context->device->transport_type == IBV_TRANSPORT_IWARP;
  }

 private:
  // A connect request that waits for its turn. Any further event means that it is of no more use.
  struct PendingRequest final : CmHandler {
    PendingRequest(VerbsListener& owner, CmEvent request)
        : listener(owner), event(std::move(request)) {}
    void OnCmEvent(CmEvent& /*event*/) override { listener.pending_.erase(self); }

    VerbsListener& listener;
    CmEvent event;
    std::list<PendingRequest>::iterator self;
  };

  // Making a queue pair is slow, so the events that have arrived meanwhile are read after each.
  void AdmitOldest() {
    if (pending_.empty()) return;
    CmEvent request = std::move(pending_.front().event);
    pending_.pop_front();
    if (const absl::Status status = Admit(request); !status.ok()) Refuse(*request.new_id, status);
    if (!pending_.empty()) ManagerThread::Get().SetTimer(next_admission_, absl::ZeroDuration());
  }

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
      PendingRequest& pending = pending_.emplace_back(*this, std::move(event));
      pending.self = std::prev(pending_.end());
      pending.event.new_id->set_handler(pending);
      if (std::ssize(pending_) > request_.settings.backlog) return AdmitOldest();
      ManagerThread::Get().SetTimer(next_admission_, absl::ZeroDuration());
    } else if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
      Stop("the device was removed");
      ForgetRemovedDevices();
    } else if (event.type == RDMA_CM_EVENT_ADDR_CHANGE) {
      Stop("the address has moved to another port");
    }
  }

  // A listener on one address is tied to the port that had the address, so it has to be made anew.
  void Stop(std::string_view why) {
    Log(LogLevel::kWarning,
        Cat("not listening on rdma://", request_.address.ToString(), " for now: ", why));
    pending_.clear();
    id_.reset();
    ManagerThread::Get().SetTimer(restart_, restart_delay_ = kFirstRestartDelay);
  }

  void Restart() {
    if (Start().ok()) {
      return Log(LogLevel::kWarning,
                 Cat("listening on rdma://", request_.address.ToString(), " again"));
    }
    id_.reset();
    restart_delay_ = std::min(2 * restart_delay_, kLongestRestartDelay);
    ManagerThread::Get().SetTimer(restart_, restart_delay_);
  }

  void WarnOfOtherClass(const LinkInfo& link) {
    const std::optional<int> wanted = request_.settings.link.traffic_class;
    if (!wanted.has_value() || link.traffic_class.value_or(*wanted) == *wanted ||
        std::exchange(has_warned_of_class_, true)) {
      return;
    }
    Log(LogLevel::kWarning,
        Cat("the connection from ", link.peer.ToString(), " has the traffic class ",
            link.traffic_class.value_or(0), ", not ", *wanted,
            "; on RoCE the client chooses it, so set it on every client"));
  }

  absl::Status Admit(CmEvent& request) {
    const absl::StatusOr<Preamble> theirs = DecodePreamble(request.private_data);
    DARPC_RETURN_IF_ERROR(theirs.status());
    return request_.settings.acceptor->Accept(
        theirs->core, [&](const std::shared_ptr<LoopInterface>& loop) -> LinkOrError {
          request.new_id->SetAckTimeout(request_.settings.link);
          auto connection = Connection::Create(*request.new_id, request_.settings.link, loop);
          DARPC_RETURN_IF_ERROR(connection.status());
          (*connection)->Prepare(request);
          auto link = std::make_unique<VerbsLink>(*std::move(connection), *theirs, Side::kServer);
          WarnOfOtherClass(link->info());
          return link;
        });
  }

  static void Refuse(const CmId& id, const absl::Status& why) {
    const std::vector<std::byte> refusal = EncodeRefusal(why);
    rdma_reject(id.get(), refusal.data(), refusal.size());
  }

  ListenRequest request_;
  std::optional<CmId> id_;
  bool has_warned_of_class_ = false;
  absl::Duration restart_delay_;
  Timer restart_{[this] { Restart(); }};
  std::list<PendingRequest> pending_;
  Timer next_admission_{[this] { AdmitOldest(); }};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listen(const ListenRequest& request) {
  if (request.address.is_loopback()) return absl::FailedPreconditionError(kLoopbackProblem);
  auto listener = std::make_unique<VerbsListener>(request);
  DARPC_RETURN_IF_ERROR(listener->Start());
  return listener;
}

}  // namespace darpc::internal::verbs
