#include "darpc/server.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "src/base/errors.h"
#include "src/base/limits.h"
#include "src/base/log.h"
#include "src/base/manager.h"
#include "src/base/option_check.h"
#include "src/base/thread.h"
#include "src/server/server_core.h"

namespace darpc {
namespace {

using internal::Cat;

absl::Status CheckCores(const std::vector<int>& cores) {
  const std::vector<int> allowed = internal::AllowedCpus();
  for (const int cpu : cores) {
    if (!std::ranges::binary_search(allowed, cpu)) {
      return absl::InvalidArgumentError(Cat("invalid option: cores names CPU ", cpu,
                                            "; this process may use ",
                                            absl::StrJoin(allowed, ",")));
    }
    if (std::ranges::count(cores, cpu) > 1) {
      return absl::InvalidArgumentError(Cat("invalid option: cores names CPU ", cpu, " twice"));
    }
  }
  return absl::OkStatus();
}

absl::Status Check(const ServerOptions& options) {
  DARPC_RETURN_IF_ERROR(CheckCores(options.cores));
  return internal::OptionCheck()
      .Range("threads", options.threads, 1, internal::kMaxCores)
      .Range("queue_depth", options.queue_depth, 1, internal::kMaxQueueDepth)
      .Range("max_unfinished_calls", options.max_unfinished_calls, 1, 1 << 20)
      .Range("max_connections", options.max_connections, 1, 1 << 20)
      .Range("backlog", options.backlog, 1, 65535)
      .Interval("handshake_timeout", options.handshake_timeout)
      .Interval("probe_interval", options.probe_interval)
      .Interval("stall_warning", options.stall_warning)
      .Range("shutdown_grace", options.shutdown_grace, absl::ZeroDuration(),
             absl::InfiniteDuration())
      .All(options.poll)
      .All(options.link)
      .status();
}

}  // namespace

absl::StatusOr<Server> Server::Start(std::string_view address,
                                     const std::vector<Service*>& services, ServerOptions options) {
  absl::StatusOr<internal::Address> parsed = internal::ParseServerAddress(address);
  DARPC_RETURN_IF_ERROR(parsed.status());
  DARPC_RETURN_IF_ERROR(parsed->RestrictTo(options.transports));
  DARPC_RETURN_IF_ERROR(Check(options));
  absl::StatusOr<internal::MethodTable> methods = internal::MethodTable::Build(services);
  DARPC_RETURN_IF_ERROR(methods.status());
  DARPC_RETURN_IF_ERROR(internal::Manager::Start());

  auto core = std::make_unique<internal::ServerCore>(*std::move(methods), std::move(options));
  if (const absl::Status status = core->Start(*parsed); !status.ok()) {
    return internal::Prefixed(Cat("cannot listen on ", parsed->ToString()), status);
  }
  return Server(std::move(core));
}

Server::Server(std::unique_ptr<internal::ServerCore> core) : core_(std::move(core)) {}

Server::Server(Server&& other) noexcept = default;

Server& Server::operator=(Server&& other) noexcept {
  Server taken(std::move(other));
  core_.swap(taken.core_);
  return *this;
}

Server::~Server() {
  if (core_ == nullptr || !core_->IsOwnThread()) return;
  core_->Shutdown(std::nullopt);
  // If no thread can be had, the core is left to the end of the process.
  const absl::Status started =
      internal::StartDetachedThread("darpc-stop", [core = core_.release()] { delete core; });
  if (!started.ok()) internal::Log(LogLevel::kError, internal::MessageOf(started));
}

uint16_t Server::port() const { return core_->port(); }

const std::string& Server::address() const { return core_->address(); }

const std::vector<Transport>& Server::transports() const { return core_->transports(); }

void Server::Shutdown(std::optional<absl::Duration> grace) { core_->Shutdown(grace); }

bool Server::Wait(absl::Duration timeout) { return core_->Wait(timeout); }

}  // namespace darpc
