// These functions make random choices in a RapidCheck property. A failure shrinks towards fewer and
// earlier choices.
#pragma once

#include <rapidcheck.h>

#include <vector>

namespace darpc::internal::harness {

inline int AnyOf(std::vector<int> values) { return *rc::gen::elementOf(std::move(values)); }

// Returns up to a few hundred numbers, spread evenly from zero to below `kinds`.
inline std::vector<int> Moves(int kinds) {
  const auto move = rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, kinds));
  return *rc::gen::scale(3, rc::gen::container<std::vector<int>>(move));
}

}  // namespace darpc::internal::harness
