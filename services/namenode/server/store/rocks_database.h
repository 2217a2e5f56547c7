#pragma once

#include <filesystem>
#include <memory>

#include "services/namenode/server/store/database.h"

namespace rocksdb {
class Env;
}

namespace namenode {

bool HasRocksDatabase(const std::filesystem::path& directory);

// Opens the RocksDB database in `directory`, or prepares to create one, and locks it against other
// processes. It stays unchanged until the first commit. Tests may give RocksDB an `env`.
absl::StatusOr<std::unique_ptr<Database>> OpenRocksDatabase(const std::filesystem::path& directory,
                                                            rocksdb::Env* env = nullptr);

}  // namespace namenode
