// Reads sysfs, where any file may be absent, or refuse to be read, on a healthy host.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace darpc::doctor {

// Returns the file's first line, or an empty string if the file cannot be read.
std::string ReadAttribute(const std::filesystem::path& file);

// The number with which the file starts, as in "4: ACTIVE".
std::optional<int> ReadNumber(const std::filesystem::path& file);

// Returns the names in a directory, with mlx5_2 before mlx5_10. The list is empty if the directory
// cannot be read.
std::vector<std::string> ListDirectory(const std::filesystem::path& directory);

}  // namespace darpc::doctor
