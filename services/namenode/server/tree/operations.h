// The operations that change a namespace; namenode.proto states their flags and errors. Each makes
// all of its checks before its first edit, so a failure changes nothing. No node's path ever grows
// beyond kMaxPathBytes, so every node can be named. An error gives only the reason.
#pragma once

#include <cstddef>

#include "absl/status/statusor.h"
#include "services/namenode/common/path.h"
#include "services/namenode/server/tree/transaction.h"

namespace namenode {

absl::StatusOr<Node*> Mkdir(Transaction& transaction, const Path& path, bool parents);
absl::StatusOr<Node*> Create(Transaction& transaction, const Path& path, bool touch);

// Makes an empty file, in place of any other file there.
absl::StatusOr<Node*> Replace(Transaction& transaction, const Path& path);

// Checks that `Replace` would succeed, and returns the file that it would replace, or null.
absl::StatusOr<Node*> CheckReplace(const Tree& tree, const Path& path);

absl::Status Rename(Transaction& transaction, const Path& from, Path to, bool into_directory);

// A directory with entries goes to the trash, which takes no longer than removing a file.
absl::Status Remove(Transaction& transaction, const Path& path, bool recursive);

// Removes about `budget` nodes and blocks from the trash.
void EmptyTrash(Transaction& transaction, size_t budget);

// Raises `max_suffix_length` in each directory above `node`, so that it covers `node`.
void UpdateMaxSuffixLength(const Node& node);

}  // namespace namenode
