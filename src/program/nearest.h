#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace darpc::program {

// Returns the candidate that `word` most likely misspells: a candidate that differs in at most a
// third of its letters, or that contains `word`. The first wins a tie. Case and the choice between
// `-` and `_` are ignored. Returns nullopt if no candidate is that near.
std::optional<std::string> Nearest(std::string_view word,
                                   const std::vector<std::string>& candidates);

}  // namespace darpc::program
