// A reference model of the operations on names.
#pragma once

#include <cstdint>
#include <ostream>
#include <string>

#include "tests/namenode/server/fixture.h"

namespace namenode {

// One random operation. Its paths are few and short, so that operations often conflict.
struct Operation {
  enum class Kind { kMkdir, kCreate, kReplace, kRename, kRemove, kStat };

  static Operation From(uint64_t random);

  // Runs it on the real tree below `top`, or on the model.
  absl::StatusCode Run(const BlockingClient& caller, const std::string& top) const;
  absl::StatusCode Run(Listing& model) const;

  Kind kind;
  std::string path;
  std::string to;
  bool flag;
};

std::ostream& operator<<(std::ostream& out, const Operation& operation);

}  // namespace namenode
