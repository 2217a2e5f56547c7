// Reads the NameNode's directories.
#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "services/namenode/cli/session.h"

namespace namenode {

// Joins the two with one slash. An empty `directory` gives `name`.
std::string JoinPath(std::string_view directory, std::string_view name);

// Visits a directory's entries, a page at a time, until the session stops. An entry with an invalid
// name or path is reported as an error, and not visited.
absl::Status ForEachEntry(Session& session, const std::string& directory,
                          absl::FunctionRef<void(const Entry& entry)> visit);

}  // namespace namenode
