// What the clients of the chaos test do, and the model against which their history is checked.
//
// Each writer has a directory of its own with three objects, and gives each object the versions 1,
// 2, 3 and so on. A write that fails may have been applied or not. So the history is right if each
// read shows one whole version, which is at least the last that was acknowledged or read before the
// read began, and at most the last that was attempted before it ended.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "darpc/namenode/client.h"

namespace namenode::chaos {

enum class Kind {
  kReplaced,  // A file whose contents are replaced.
  kLog,       // A file that gains a record for each version, and must never have one twice.
  kName,      // An empty file whose name is its version. It moves by renames.
};
inline constexpr std::array kKinds = {Kind::kReplaced, Kind::kLog, Kind::kName};

// Any thread may call it, but only one for each writer may call `Write`.
class Model {
 public:
  static constexpr int kWriters = 3;

  // Gives every object the version 0.
  static absl::Status Prepare(const Client& client);

  // Both return whether the operation succeeded.
  bool Write(const Client& client, int writer, Kind kind);
  bool Read(const Client& client, int writer, Kind kind);

  std::vector<std::string> violations();
  uint64_t acknowledged_writes() const { return acknowledged_writes_; }

 private:
  struct Object {
    uint64_t attempted = 0;
    uint64_t seen = 0;                // The highest version that has been acknowledged or read.
    std::set<uint64_t> certain = {};  // The log's records that have been acknowledged or read.
  };

  Object& ObjectOf(int writer, Kind kind) { return objects_[writer][static_cast<size_t>(kind)]; }
  void Violate(int writer, Kind kind, const std::string& what);

  std::mutex mutex_;
  std::array<std::array<Object, kKinds.size()>, kWriters> objects_;
  std::vector<std::string> violations_;
  std::atomic<uint64_t> acknowledged_writes_ = 0;
};

}  // namespace namenode::chaos
