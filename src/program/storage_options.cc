#include "src/program/storage_options.h"

#include <utility>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"

namespace darpc::program {

StorageOptions::StorageOptions(CLI::App& app, std::string data) : data_(std::move(data)) {
  // If the value were required, `--data-dir $UNSET --flag` would make a directory named "--flag".
  app.add_option_function<std::string>(
         "--data-dir", [this](const std::string& path) { data_dir_ = path; },
         absl::StrCat("Keep ", data_, " in this directory. There is no default"))
      ->expected(0, 1)
      ->type_name("DIR");
  app.add_flag("--in-memory", in_memory_,
               absl::StrCat("Keep ", data_, " in memory, to be lost when the server stops"));
}

void StorageOptions::AddStoreOption(CLI::App& app) {
  offers_store_ = true;
  app.add_option_function<std::string>(
         "--store", [this](const std::string& url) { store_url_ = url; },
         absl::StrCat("Keep ", data_, " in the database postgresql://USER@HOST/NAME instead"))
      ->expected(0, 1)
      ->type_name("URL");
}

absl::StatusOr<std::string> StorageOptions::DataDir() const {
  const auto refuse = [this](const char* problem) {
    return absl::InvalidArgumentError(
        absl::StrCat(problem, "; give either --data-dir DIR to keep ", data_,
                     " on disk, or --in-memory to lose all data when the server stops",
                     offers_store_ ? ", or --store URL for PostgreSQL" : ""));
  };
  if (store_url_ && (data_dir_ || in_memory_))
    return refuse("--store is chosen beside another storage");
  if (store_url_ && store_url_->empty()) return refuse("the database's URL is empty");
  if (!store_url_ && !data_dir_ && !in_memory_) return refuse("no storage is chosen");
  if (data_dir_ && data_dir_->find("://") != std::string::npos)
    return refuse("the data directory's path is a URL");
  if (data_dir_ && data_dir_->empty()) return refuse("the data directory's path is empty");
  if (data_dir_ && in_memory_) return refuse("both disk and memory are chosen");
  return data_dir_.value_or("");
}

}  // namespace darpc::program
