#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "darpc/core.h"
#include "darpc/server.h"
#include "src/base/clock.h"
#include "src/protocol/memory_budget.h"
#include "src/server/codec_pool.h"
#include "src/server/method_table.h"
#include "src/transport/common/transport_factory.h"

namespace darpc::internal {

struct BuiltinServices;
class GrpcHealthService;
class Reactor;

// A server's Reactors and the state that they share. A ServerImpl or a Sandbox owns it. Any thread
// may call it, but only one thread at a time may call `Accept`.
class ReactorGroup {
 public:
  // Returns how many Loops a server with these options needs.
  static size_t SizeFor(const ServerOptions& options) {
    return options.cores.empty() ? options.threads : options.cores.size();
  }

  // A health port has no built-in services. Anybody may connect there, so its connections all count
  // as unproven, and the oldest makes way for a new one.
  enum class Role : bool { kServer, kHealthPort };

  // Creates a Reactor on each of `loops`.
  static absl::StatusOr<std::unique_ptr<ReactorGroup>> Create(
      ServerOptions options, std::vector<Service*> services,
      const std::vector<std::shared_ptr<Loop>>& loops, Role role = Role::kServer);
  ~ReactorGroup();

  const ServerOptions& options() const { return options_; }
  const MethodTable& methods() const { return methods_; }
  std::span<const Core> cores() const { return cores_; }
  std::span<const std::unique_ptr<Reactor>> reactors() const { return reactors_; }
  const std::shared_ptr<MemoryBudget>& budget() const { return budget_; }
  CodecPool& codecs() { return codecs_; }
  Duration uptime() const { return clock_.Now() - started_; }

  void SetHealth(std::string_view service, absl::Status health);
  GrpcHealthService& grpc_health() const;

  // Implements `Acceptor::Accept`.
  absl::Status Accept(
      std::optional<int> core,
      absl::FunctionRef<LinkOrError(const std::shared_ptr<LoopInterface>&)> make_link);

  // On a server with keys or tokens, a connection counts in `max_connections` only once it is
  // proven.
  bool requires_proof() const {
    return !options_.keys.empty() || !options_.tokens.empty() || role_ == Role::kHealthPort;
  }
  Role role() const { return role_; }
  absl::Status ReserveConnection();
  void ReleaseConnection() { --proven_connections_; }

  // Each Reactor calls `OnDrained` once. They stop together, because a handler on one core may need
  // any other core.
  void OnDrained();
  bool drained() const { return undrained_ == 0; }

 private:
  ReactorGroup(ServerOptions options, const std::vector<std::shared_ptr<Loop>>& loops, Role role);

  absl::Status Full() const;

  const ServerOptions options_;
  const Role role_;
  const Clock& clock_;
  const TimePoint started_;
  const std::unique_ptr<BuiltinServices> builtins_;
  const std::shared_ptr<MemoryBudget> budget_;
  CodecPool codecs_;
  MethodTable methods_;
  std::vector<Core> cores_;
  std::vector<std::unique_ptr<Reactor>> reactors_;
  std::atomic<size_t> undrained_;
  std::atomic<int> proven_connections_ = 0;
  uint64_t connections_accepted_ = 0;
};

}  // namespace darpc::internal
