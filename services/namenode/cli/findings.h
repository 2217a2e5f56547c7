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
  enum Kind { kLost, kWrongSize, kDamaged, kUnchecked, kOutOfReach, kOrphaned, kKinds };

  Kind kind;
  std::string why;

  // Whichever it concerns.
  std::string path = {};
  BlockId block = BlockId::kNone;
  const Datanode* datanode = nullptr;
};

// The report of fsck, which is printed as it grows.
class Findings {
 public:
  explicit Findings(Session& session);

  void Add(const Finding& finding);

  // Prints the totals. An error if anything is lost, damaged or unchecked.
  absl::Status Conclude(uint64_t blocks);

 private:
  Session& session_;
  JsonArrayPrinter json_;
  std::array<uint64_t, Finding::kKinds> counts_ = {};
};

}  // namespace namenode
