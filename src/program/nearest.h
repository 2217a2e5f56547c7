#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace darpc::program {

// The candidate that `word` is most likely a slip for, the first of equals: one that differs in at
// most a third of its letters, or else one that it is a part of. Case and the choice between `-`
// and `_` do not count. Empty if none is that near.
std::optional<std::string> Nearest(std::string_view word,
                                   const std::vector<std::string>& candidates);

}  // namespace darpc::program
