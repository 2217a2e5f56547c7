#pragma once

#include <string>
#include <vector>

namespace darpc::command {

// Returns the end of an error about the unknown name `word`: "; did you mean NAME?" if one of
// `names` is near, and otherwise a list of the names.
std::string Suggestion(const std::string& word, const std::vector<std::string>& names);

}  // namespace darpc::command
