#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "services/namenode/cli/json.h"
#include "services/namenode/cli/session.h"
#include "services/namenode/common/protocol.h"

namespace namenode {

struct Finding {
  enum Kind {
    kLost,
    kWrongSize,
    kDamaged,
    kUnchecked,
    kOutOfReach,
    kShortOfCopies,
    kOrphaned,
    kKinds
  };

  Kind kind;
  std::string why;

  // Each of these is set only if the finding concerns it.
  std::string path = {};
  BlockId block = BlockId::kNone;
  const Datanode* datanode = nullptr;
};

// Prints the findings of fsck as they come. The Checker owns it, and calls it on the main thread.
class FsckReport {
 public:
  explicit FsckReport(Session& session);

  void Add(const Finding& finding);

  // Prints the totals, and returns an error if it has found anything but orphans.
  absl::Status Finish(uint64_t files, uint64_t blocks);

 private:
  Session& session_;
  JsonArrayPrinter json_;
  std::array<uint64_t, Finding::kKinds> counts_ = {};
};

}  // namespace namenode
