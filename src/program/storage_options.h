#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace CLI {
class App;
}

namespace darpc::program {

// The options --data-dir and --in-memory of a server that stores data. A wrong guess would lose
// that data, so there is no default, and no source of settings overrides the choice of another.
class StorageOptions {
 public:
  // Adds both options to `app`. `data` names what the server stores, such as "the blocks".
  StorageOptions(CLI::App& app, std::string data);
  StorageOptions(const StorageOptions&) = delete;
  StorageOptions& operator=(const StorageOptions&) = delete;

  // Adds a third choice, --store, which names a database.
  void AddStoreOption(CLI::App& app);

  // Call this after parsing. Returns the directory, or an empty string for another choice. It is
  // INVALID_ARGUMENT unless exactly one of the options was given.
  absl::StatusOr<std::string> DataDir() const;

  // Returns the value of --store, or an empty string. It may have a password in it.
  std::string store_url() const { return store_url_.value_or(""); }

 private:
  const std::string data_;
  std::optional<std::string> data_dir_;
  std::optional<std::string> store_url_;
  bool in_memory_ = false;
  bool offers_store_ = false;
};

}  // namespace darpc::program
