#include "services/namenode/cli/bench/lookup_tree.h"

#include <deque>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "services/namenode/cli/format.h"
#include "services/namenode/cli/interruption.h"
#include "services/namenode/cli/walk.h"
#include "services/namenode/common/path.h"

namespace namenode::bench {
namespace {

constexpr int kLevels = 4;

uint64_t Power(uint64_t base, int exponent) {
  return exponent == 0 ? 1 : base * Power(base, exponent - 1);
}

// Makes the calls that `start` gives for the nodes below `count`, many at a time. An empty future
// skips a node. Every call that is made is finished, even after an error.
absl::Status Pipeline(
    const Client& client, uint32_t count,
    absl::FunctionRef<darpc::Future<Attributes>(uint32_t node)> start,
    absl::FunctionRef<absl::Status(uint32_t node, const absl::StatusOr<Attributes>& reply)>
        finish) {
  constexpr size_t kMaxInFlight = 256;
  constexpr size_t kRefillAt = 192;
  std::deque<std::pair<uint32_t, darpc::Future<Attributes>>> calls;
  absl::Status status;
  for (uint32_t next = 0;; calls.pop_front()) {
    if (Interrupted()) status.Update(absl::CancelledError("interrupted"));
    if (status.ok() && calls.size() <= kRefillAt) {
      const darpc::Batch batch(client.channel());
      for (; next < count && calls.size() < kMaxInFlight; ++next) {
        if (auto call = start(next); call.valid()) calls.emplace_back(next, std::move(call));
      }
    }
    if (calls.empty()) return status;
    status.Update(finish(calls.front().first, calls.front().second.Get()));
  }
}

// Sets the tree's ids to those of one level, and returns which of its nodes are new.
absl::StatusOr<std::vector<bool>> BuildLevel(Workspace& workspace, LookupTree& tree, int depth,
                                             uint32_t count, const std::vector<bool>& new_above) {
  const Client& client = workspace.client();
  const bool of_files = depth == kLevels;
  std::string buffer = tree.FirstPath(depth);
  const auto path = [&](uint32_t node) -> const std::string& {
    tree.RewritePath(node, depth, buffer);
    return buffer;
  };
  tree.ids.assign(count, 0);
  std::vector<bool> is_new(count, true);

  absl::Status status = Pipeline(
      client, count,
      [&](uint32_t node) {
        return new_above[node / tree.fanout] ? darpc::Future<Attributes>()
                                             : client.Stat(path(node));
      },
      [&](uint32_t node, const absl::StatusOr<Attributes>& found) {
        if (!found.ok())
          return absl::IsNotFound(found.status()) ? absl::OkStatus() : found.status();
        is_new[node] = false;
        tree.ids[node] = found->id();
        if (IsDirectory(*found) != of_files) return absl::OkStatus();
        return absl::FailedPreconditionError(
            absl::StrCat("cannot build the tree: ", QuotePath(path(node)), " is a ",
                         TypeName(*found), "; choose another --dir"));
      });
  if (!status.ok()) return status;

  status = Pipeline(
      client, count,
      [&](uint32_t node) {
        if (!is_new[node]) return darpc::Future<Attributes>();
        return of_files ? client.Create(path(node)) : client.Mkdir(path(node));
      },
      [&](uint32_t node, const absl::StatusOr<Attributes>& made) {
        if (!made.ok()) return made.status();
        tree.ids[node] = made->id();
        if (!new_above[node / tree.fanout]) workspace.Track(path(node));
        return absl::OkStatus();
      });
  if (!status.ok()) return status;
  return is_new;
}

}  // namespace

std::string LookupTree::FirstPath(int depth) const {
  return depth == 0 ? root : JoinPath(FirstPath(depth - 1), "00");
}

absl::StatusOr<LookupTree> BuildLookupTree(Workspace& workspace, const std::string& root,
                                           bool root_is_new, uint32_t files) {
  LookupTree tree = {.root = root, .levels = kLevels, .fanout = 1, .ids = {}};
  while (Power(tree.fanout, kLevels) < files) ++tree.fanout;
  absl::StatusOr<std::vector<bool>> is_new = std::vector<bool>(1, root_is_new);
  for (int depth = 1; depth <= kLevels; ++depth) {
    const uint64_t files_in_each = Power(tree.fanout, kLevels - depth);
    const auto count = static_cast<uint32_t>((files + files_in_each - 1) / files_in_each);
    is_new = BuildLevel(workspace, tree, depth, count, *is_new);
    if (!is_new.ok()) return is_new.status();
  }
  return tree;
}

}  // namespace namenode::bench
