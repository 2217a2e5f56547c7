#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <shared_mutex>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "services/namenode/namenode.pb.h"
#include "services/namenode/node.h"
#include "services/namenode/path.h"

namespace namenode {

// The namespace, in memory. Any number of threads may use it at once, and lookups run in parallel.
// Each operation is atomic, and one that fails changes nothing. No node's path is ever longer than
// kMaxPathBytes, so every node can be named. namenode.proto states the flags and the errors.
class Tree {
 public:
  using Clock = std::function<absl::Time()>;

  // Runs under the tree's lock. Returns whether to go on.
  using Visitor = absl::FunctionRef<bool(std::string_view name, const Attributes& attributes)>;

  explicit Tree(Clock clock = absl::Now);

  absl::StatusOr<Attributes> Mkdir(std::string_view path, bool parents);
  absl::StatusOr<Attributes> Create(std::string_view path, bool touch);
  absl::StatusOr<Attributes> Stat(std::string_view path) const;

  // Visits in order the entries of a directory whose names sort after `after`.
  absl::Status List(std::string_view path, std::string_view after, Visitor visit) const;

  absl::Status Rename(std::string_view from, std::string_view to, bool into_directory);
  absl::Status Remove(std::string_view path, bool recursive);

 private:
  // These need the lock held for writing. An error gives only the reason.
  absl::StatusOr<Attributes> MkdirLocked(const Path& path, bool parents);
  absl::StatusOr<Attributes> CreateLocked(const Path& path, bool touch);
  absl::Status RenameLocked(const Path& from, Path to, bool into_directory);
  absl::StatusOr<std::unique_ptr<Node>> DetachLocked(const Path& path, bool recursive);

  int64_t NowNs() const { return absl::ToUnixNanos(clock_()); }

  const Clock clock_;
  mutable std::shared_mutex mutex_;
  uint64_t next_id_ = 1;
  const std::unique_ptr<Node> root_;
};

}  // namespace namenode
