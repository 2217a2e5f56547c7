// Reads sysfs, where any file may be absent, or refuse to be read, on a healthy host.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace darpc::doctor {

// The file's first line. Empty if it cannot be read.
std::string ReadAttribute(const std::filesystem::path& file);

// The number with which the file starts, as in "4: ACTIVE".
std::optional<int> ReadNumber(const std::filesystem::path& file);

// The names in a directory, with mlx5_2 before mlx5_10. None if it cannot be read.
std::vector<std::string> ListDirectory(const std::filesystem::path& directory);

}  // namespace darpc::doctor
