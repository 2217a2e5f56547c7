#include "src/server/team.h"

#include <algorithm>

#include "src/base/log.h"
#include "src/server/worker.h"

namespace darpc::internal {

Team::Team(ServerOptions options, MethodTable methods,
           const std::vector<std::shared_ptr<Loop>>& loops)
    : options_(std::move(options)), methods_(std::move(methods)), undrained_(loops.size()) {
  for (const std::shared_ptr<Loop>& loop : loops) {
    const int index = static_cast<int>(cores_.size());
    cores_.emplace_back(loop, index);
    workers_.push_back(std::make_unique<Worker>(*this, index, loop));
  }
}

Team::~Team() = default;

absl::Status Team::Accept(std::optional<int> core,
                          absl::FunctionRef<LinkOrError(const std::shared_ptr<Host>&)> make_link) {
  int connections = 0;
  for (const auto& worker : workers_) connections += worker->load();
  if (connections >= options_.max_connections) {
    return absl::ResourceExhaustedError(
        Cat("it has ", options_.max_connections, " connections, its limit (max_connections)"));
  }
  if (core >= std::ssize(workers_)) {
    return absl::InvalidArgumentError(
        Cat("server_core is ", *core, ", but its cores are 0 to ", workers_.size() - 1));
  }
  Worker& chosen =
      core.has_value() ? *workers_[*core] : **std::ranges::min_element(workers_, {}, &Worker::load);
  LinkOrError link = make_link(chosen.loop().shared_from_this());
  if (!link.ok()) {
    Log(LogLevel::kWarning, Cat("cannot accept a connection: ", link.status().message()));
    return link.status();
  }
  chosen.Adopt(++connections_accepted_, *std::move(link));
  return absl::OkStatus();
}

void Team::OnDrained() {
  if (--undrained_ > 0) return;
  for (const auto& worker : workers_) worker->loop().Post([] {});
}

}  // namespace darpc::internal
