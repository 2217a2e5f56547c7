// What the operations on names should do, in the simplest terms.
#pragma once

#include <cstdint>
#include <ostream>
#include <string>

#include "tests/namenode/server/rig.h"

namespace namenode {

// Its paths are few and short, so that operations meet.
struct Step {
  enum class Kind { kMkdir, kCreate, kReplace, kRename, kRemove, kStat };

  static Step From(uint64_t random);

  // On the tree below `top`.
  absl::StatusCode Run(const Caller& caller, const std::string& top) const;
  absl::StatusCode Run(Listing& model) const;

  Kind kind;
  std::string path;
  std::string to;
  bool flag;
};

std::ostream& operator<<(std::ostream& out, const Step& step);

}  // namespace namenode
