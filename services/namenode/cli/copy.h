// Helpers for the commands that copy file data.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "services/namenode/cli/local_file.h"
#include "services/namenode/cli/session.h"

namespace namenode {

// `Upload` and `Download` block, update the progress, and may run on any thread.

// Stores all of `from` at `path`, which changes only if that succeeds.
absl::Status Upload(Session& session, const LocalFile& from, const std::string& path,
                    const WriteOptions& options);

// Reads the file at `path` and gives each piece to `take`.
absl::Status Download(Session& session, const std::string& path,
                      absl::FunctionRef<absl::Status(std::string_view piece)> take);

absl::Status MakeOrFindDirectory(const Client& client, const std::string& path);

// Returns the path that a source called `name` gets when it is copied to `target`. Stdin has no
// name.
absl::StatusOr<std::string> RemoteTarget(const Client& client, std::optional<std::string_view> name,
                                         const std::string& target);

// Ends the progress, and with --json prints the counts.
void FinishCopy(Session& session);

}  // namespace namenode
