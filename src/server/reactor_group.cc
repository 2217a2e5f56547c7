#include "src/server/reactor_group.h"

#include <algorithm>
#include <utility>

#include "darpc/memory_limit.h"
#include "src/server/builtin_services.h"
#include "src/server/reactor.h"

namespace darpc::internal {

absl::StatusOr<std::unique_ptr<ReactorGroup>> ReactorGroup::Create(
    ServerOptions options, std::vector<Service*> services,
    const std::vector<std::shared_ptr<Loop>>& loops, Role role) {
  std::unique_ptr<ReactorGroup> group(new ReactorGroup(std::move(options), loops, role));
  if (role == Role::kServer) group->builtins_->AddTo(services, group->options_);
  absl::StatusOr<MethodTable> methods = MethodTable::Build(services);
  DARPC_RETURN_IF_ERROR(methods.status());
  group->methods_ = *std::move(methods);
  group->SetHealth({}, group->options_.health);
  for (const std::shared_ptr<Loop>& loop : loops) {
    const int index = static_cast<int>(group->cores_.size());
    group->cores_.push_back(PrivateAccess::Make<Core>(loop, index));
    group->reactors_.push_back(std::make_unique<Reactor>(*group, index, loop));
  }
  return group;
}

ReactorGroup::ReactorGroup(ServerOptions options, const std::vector<std::shared_ptr<Loop>>& loops,
                           Role role)
    : options_(std::move(options)),
      role_(role),
      clock_(loops.front()->clock()),
      started_(clock_.Now()),
      builtins_(std::make_unique<BuiltinServices>(*this)),
      budget_(std::make_shared<MemoryBudget>(options_.memory_budget.value_or(MemoryLimit() / 4),
                                             loops.size())),
      codecs_(loops.size()),
      undrained_(loops.size()) {}

ReactorGroup::~ReactorGroup() = default;

void ReactorGroup::SetHealth(std::string_view service, absl::Status health) {
  builtins_->health.Set(service, std::move(health));
  grpc_health().Update();
}

GrpcHealthService& ReactorGroup::grpc_health() const { return builtins_->grpc_health; }

absl::Status ReactorGroup::Accept(
    std::optional<int> core,
    absl::FunctionRef<LinkOrError(const std::shared_ptr<LoopInterface>&)> make_link) {
  int64_t connections = 0;
  for (const auto& reactor : reactors_) connections += reactor->load();
  // The allowance is doubled, because a busy core may not yet have dropped its oldest connections.
  const int64_t unproven =
      requires_proof() ? 2 * std::ssize(reactors_) * options_.max_unproven_connections : 0;
  if (connections >= options_.max_connections + unproven) return Full();
  if (core >= std::ssize(reactors_)) {
    return absl::InvalidArgumentError(
        Cat("server_core is ", *core, ", but its cores are 0 to ", reactors_.size() - 1));
  }
  const auto burden = [](const auto& reactor) {
    return std::pair(reactor->stuck(), reactor->load());
  };
  Reactor& chosen =
      core.has_value() ? *reactors_[*core] : **std::ranges::min_element(reactors_, {}, burden);
  if (const std::string_view* const running = chosen.running_handler().name();
      chosen.stuck() && running != nullptr) {
    return absl::UnavailableError(Cat("core ", chosen.index(), " is stuck in ", *running));
  }
  LinkOrError link = make_link(chosen.loop().shared_from_this());
  DARPC_RETURN_IF_ERROR(link.status());
  chosen.Adopt(++connections_accepted_, *std::move(link));
  return absl::OkStatus();
}

absl::Status ReactorGroup::ReserveConnection() {
  if (++proven_connections_ <= options_.max_connections) return absl::OkStatus();
  ReleaseConnection();
  return Full();
}

absl::Status ReactorGroup::Full() const {
  return absl::ResourceExhaustedError(
      Cat("it has ", options_.max_connections, " connections, its limit (max_connections)"));
}

void ReactorGroup::OnDrained() {
  if (--undrained_ > 0) return;
  for (const auto& reactor : reactors_) reactor->loop().Post([] {});
}

}  // namespace darpc::internal
