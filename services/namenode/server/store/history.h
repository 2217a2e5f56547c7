#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include "services/namenode/common/protocol.h"

namespace namenode {

// The runs that have led to the present state of a namespace. A run lasts from one start of a
// NameNode to its end, and has a random id. Two copies of a store therefore share their history up
// to the moment of the copy, and no run after it.
//
// A run numbers its blocks upwards from its own id. No two runs issue the same block id, even if
// neither knows of the other, and a block's id shows which run issued it.
//
// The Leader owns it. One thread restores the earlier runs and calls `BeginRun`; after that any
// thread may call it.
class History {
 public:
  // The range of a run's commit numbers.
  struct Commits {
    uint64_t first;
    uint64_t last;
    bool is_complete = false;  // It is known that the run acknowledged no later commit.
  };

  static constexpr size_t kMaxRuns = 16384;

  // Runs must be restored in order. Each run ends where the next begins.
  void RestoreRun(RunId run, uint64_t first_commit, bool previous_is_complete);

  // Format 1 had no runs. When this store left that format, it had issued only ids below `end`.
  void RestoreFormat1(BlockId end) { format1_end_ = end; }

  // If the oldest run had to be dropped to stay within kMaxRuns, returns its first commit.
  std::optional<uint64_t> BeginRun(uint64_t first_commit, bool previous_is_complete = false);

  // Call it once `commit` is durable.
  void Advance(uint64_t commit) { commit_ = commit; }

  Position position() const { return {run_, commit_}; }

  // Whether this namespace has all the changes that a NameNode had made at `position`.
  bool Contains(Position position) const;

  BlockId NextBlockId() { return BlockId{Raw(run_) + blocks_issued_++}; }
  bool IssuedByThisRun(BlockId block) const { return Raw(block) - Raw(run_) < blocks_issued_; }

  // False proves that the block comes from a run that this history lacks.
  bool MayHaveIssued(BlockId block) const;

  // If so, and no file has the block, then no file in any copy of the store has it.
  bool IssuedByCompleteRun(BlockId block) const;

 private:
  // Returns null if no run has the id in its range.
  const Commits* RunOf(uint64_t id) const;

  std::map<RunId, Commits> runs_;  // The last commit of the present run is `commit_`.
  BlockId format1_end_ = BlockId::kNone;
  RunId run_ = RunId::kNone;
  std::atomic<uint64_t> commit_ = 0;
  std::atomic<uint64_t> blocks_issued_ = 0;
};

}  // namespace namenode
