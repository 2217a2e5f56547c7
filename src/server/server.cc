#include "darpc/server.h"

#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/base/manager_thread.h"
#include "src/base/thread.h"
#include "src/server/check_options.h"
#include "src/server/server_impl.h"
#include "src/server/statistics.h"

namespace darpc {
using internal::Cat;

absl::StatusOr<Server> Server::Start(std::string_view address,
                                     const std::vector<Service*>& services, ServerOptions options) {
  absl::StatusOr<internal::Address> parsed = internal::ParseServerAddress(address);
  DARPC_RETURN_IF_ERROR(parsed.status());
  DARPC_RETURN_IF_ERROR(internal::CheckOptions(options));
  if (parsed->protocol == Protocol::kGrpc && !options.grpc) {
    return absl::InvalidArgumentError("invalid option: grpc is off, and the address asks for gRPC");
  }
  if (options.tls.has_value()) {
    auto tls = internal::TlsContext::Create(*options.tls);
    DARPC_RETURN_IF_ERROR(tls.status());
    parsed->tls = *std::move(tls);
  }
  DARPC_RETURN_IF_ERROR(parsed->RestrictTo(options.transports));
  DARPC_RETURN_IF_ERROR(internal::ManagerThread::Start());

  auto impl = internal::ServerImpl::Start(*parsed, services, std::move(options));
  if (!impl.ok()) {
    return internal::Prefixed(Cat("cannot listen on ", parsed->ToString()), impl.status());
  }
  return Server(*std::move(impl));
}

Server::Server(std::unique_ptr<internal::ServerImpl> impl) : impl_(std::move(impl)) {}

Server::Server(Server&& other) noexcept = default;

Server& Server::operator=(Server&& other) noexcept {
  Server taken(std::move(other));
  impl_.swap(taken.impl_);
  return *this;
}

Server::~Server() {
  if (impl_ != nullptr && impl_->inherited()) std::ignore = impl_.release();
  if (impl_ == nullptr || internal::Loop::Current() == nullptr) return;
  impl_->Shutdown(std::nullopt);
  // If no thread can be started, the ServerImpl is leaked.
  const absl::Status started =
      internal::StartDetachedThread("darpc-stop", [impl = impl_.release()] { delete impl; });
  if (!started.ok()) internal::Log(LogLevel::kError, internal::MessageOf(started));
}

uint16_t Server::port() const { return impl_->port(); }

const std::string& Server::address() const { return impl_->address(); }

std::string Server::health_address() const { return impl_->health_address(); }

const std::vector<Transport>& Server::transports() const { return impl_->transports(); }

std::span<const Core> Server::cores() const { return impl_->group().cores(); }

void Server::SetHealth(absl::Status health, std::string_view service) {
  impl_->group().SetHealth(service, std::move(health));
}

v1::ServerStatistics Server::statistics() const {
  return internal::CollectStatistics(impl_->group());
}

void Server::Shutdown(std::optional<absl::Duration> grace) { impl_->Shutdown(grace); }

bool Server::Wait(absl::Duration timeout) { return impl_->Wait(timeout); }

}  // namespace darpc
