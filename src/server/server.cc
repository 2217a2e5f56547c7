#include "darpc/server.h"

#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/base/manager.h"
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
  DARPC_RETURN_IF_ERROR(parsed->RestrictTo(options.transports));
  DARPC_RETURN_IF_ERROR(internal::CheckOptions(options));
  DARPC_RETURN_IF_ERROR(internal::Manager::Start());

  auto core = internal::ServerImpl::Start(*parsed, services, std::move(options));
  if (!core.ok())
    return internal::Prefixed(Cat("cannot listen on ", parsed->ToString()), core.status());
  return Server(*std::move(core));
}

Server::Server(std::unique_ptr<internal::ServerImpl> core) : core_(std::move(core)) {}

Server::Server(Server&& other) noexcept = default;

Server& Server::operator=(Server&& other) noexcept {
  Server taken(std::move(other));
  core_.swap(taken.core_);
  return *this;
}

Server::~Server() {
  if (core_ != nullptr && core_->inherited()) std::ignore = core_.release();
  if (core_ == nullptr || internal::Loop::Current() == nullptr) return;
  core_->Shutdown(std::nullopt);
  // If no thread can be had, the core is left to the end of the process.
  const absl::Status started =
      internal::StartDetachedThread("darpc-stop", [core = core_.release()] { delete core; });
  if (!started.ok()) internal::Log(LogLevel::kError, internal::MessageOf(started));
}

uint16_t Server::port() const { return core_->port(); }

const std::string& Server::address() const { return core_->address(); }

const std::vector<Transport>& Server::transports() const { return core_->transports(); }

std::span<const Core> Server::cores() const { return core_->group().cores(); }

void Server::SetHealth(absl::Status health, std::string_view service) {
  core_->group().SetHealth(service, std::move(health));
}

v1::ServerStatistics Server::statistics() const {
  return internal::CollectStatistics(core_->group());
}

void Server::Shutdown(std::optional<absl::Duration> grace) { core_->Shutdown(grace); }

bool Server::Wait(absl::Duration timeout) { return core_->Wait(timeout); }

}  // namespace darpc
