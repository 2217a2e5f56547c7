#pragma once

#include <string>
#include <vector>

namespace darpc::command {

// What to add to an error about `word`, which is none of `names`: "; did you mean NAME?" if one is
// near, and otherwise what there is.
std::string Suggestion(const std::string& word, const std::vector<std::string>& names);

}  // namespace darpc::command
