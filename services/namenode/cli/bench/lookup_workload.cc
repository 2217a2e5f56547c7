#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "services/namenode/cli/bench/workloads.h"
#include "services/namenode/common/identity.h"
#include "services/namenode/common/path.h"

namespace namenode::bench {
namespace {

// The calls in flight form groups, so that the server works on one while the client collects and
// refills another. A group is timed as a whole.
constexpr int kGroups = 4;

// Runs the lookup workload of one thread.
class LookupRunner {
 public:
  LookupRunner(const Client& client, const LookupTree& tree, Meter& meter)
      : channel_(client.channel()), options_(client.call_options()), tree_(tree), meter_(meter) {
    request_.set_path(tree.FirstPath(tree.levels));
  }

  void Run(int depth) {
    std::vector<Group> groups(std::min(depth, kGroups));
    for (int call = 0; call < depth; ++call) groups[call % groups.size()].calls.emplace_back();
    for (Group& group : groups) Start(group);
    for (size_t turn = 0, busy = groups.size(); busy > 0; turn = (turn + 1) % groups.size()) {
      Finish(groups[turn]);
      if (busy == groups.size() && meter_.running()) {
        Start(groups[turn]);
      } else {
        --busy;
      }
    }
  }

 private:
  struct Call {
    uint32_t node = 0;
    darpc::Future<> future;
  };

  struct Group {
    Clock::time_point start;
    std::vector<Call> calls;
  };

  // A linear congruential generator, of whose state only the high half is used.
  uint32_t RandomNode() {
    random_ = random_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<uint32_t>((random_ >> 32) * tree_.ids.size() >> 32);
  }

  void Start(Group& group) {
    group.start = Clock::now();
    const darpc::Batch batch(channel_);
    for (Call& call : group.calls) {
      call.node = RandomNode();
      __builtin_prefetch(&tree_.ids[call.node]);
      tree_.RewritePath(call.node, tree_.levels, *request_.mutable_path());
      call.future = stub_.Stat(request_, &reply_, options_);
    }
  }

  void Finish(Group& group) {
    uint64_t right = 0;
    for (Call& call : group.calls) {
      const absl::Status status = call.future.Get();
      if (status.ok() && reply_.id() == tree_.ids[call.node]) [[likely]] {
        ++right;
      } else {
        meter_.Check(status.ok() ? Replaced(call.node) : status);
      }
    }
    meter_.Record(group.start, right, 0);
  }

  absl::Status Replaced(uint32_t node) const {
    std::string path = request_.path();
    tree_.RewritePath(node, tree_.levels, path);
    return absl::AbortedError(absl::StrFormat(
        "cannot measure %s: it was node %d and is now node %d; choose a path that nobody replaces",
        QuotePath(path), tree_.ids[node], reply_.id()));
  }

  const darpc::Channel channel_;
  const NameNodeRpc::Stub stub_{channel_};
  const darpc::CallOptions options_;
  const LookupTree& tree_;
  Meter& meter_;
  uint64_t random_ = RandomId<uint64_t>();
  StatRequest request_;
  Attributes reply_;  // A reply is written only inside `Get`, so all calls can share it.
};

}  // namespace

Workload Lookups(LookupTree tree, int depth) {
  return [tree = std::move(tree), depth](const Client& client, Meter& meter) {
    LookupRunner(client, tree, meter).Run(depth);
  };
}

}  // namespace namenode::bench
