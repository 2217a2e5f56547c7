#include "services/namenode/common/leader_finder.h"

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "services/namenode/common/mutex.h"

namespace namenode {
namespace {

// A NameNode closes its connections within this time of the end of its term.
constexpr absl::Duration kStepDownTime = absl::Milliseconds(50);

// A frozen leader closes nothing, so it still seems to be up after another has taken over. This
// picks the NameNode that has accepted a connection most recently.
class NewestServerPicker {
 public:
  size_t Pick(const darpc::PickRequest& request) {
    const auto index_of = [&request](const std::string& address) {
      return static_cast<size_t>(
          std::ranges::find(request.servers, address, &darpc::PickRequest::Server::address) -
          request.servers.begin());
    };
    const MutexLock lock(mutex_);
    std::erase_if(oldest_first_, [&](const std::string& address) {
      return index_of(address) == request.servers.size();
    });
    for (const darpc::PickRequest::Server& server : request.servers) {
      if (std::ranges::count(oldest_first_, server.address) == 0)
        oldest_first_.emplace_back(server.address);
    }
    return index_of(oldest_first_.back());
  }

 private:
  Mutex mutex_;
  std::vector<std::string> oldest_first_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

void PrepareToFindLeader(std::string_view addresses, darpc::ChannelOptions& options) {
  if (!NamesSeveralNameNodes(addresses)) return;
  options.picker = [picker = std::make_shared<NewestServerPicker>()](
                       const darpc::PickRequest& request) { return picker->Pick(request); };
  options.max_backoff =
      std::max(options.min_backoff, std::min(options.max_backoff, absl::Seconds(1)));
  options.retry.codes = {absl::StatusCode::kUnavailable};
  options.retry.min_backoff = std::min(kStepDownTime, options.retry.max_backoff);
}

}  // namespace namenode
