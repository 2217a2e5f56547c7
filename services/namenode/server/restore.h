#pragma once

#include <string>

#include "absl/status/status.h"
#include "services/namenode/server/options.h"

namespace namenode {

// Fills the empty store of `options` from `source`, which is a backup's file, a data directory or
// a PostgreSQL URL. No NameNode may be using either. It blocks, and logs its progress. After an
// error the store is still empty.
absl::Status Restore(const std::string& source, const NameNodeOptions& options);

}  // namespace namenode
