// Whole files that survive a power cut. All of it blocks.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace namenode {

// Ends the name of a file until it is whole.
inline constexpr char kPartSuffix[] = ".part";

// Makes or replaces the file, and syncs it and its name. No crash or error leaves a part of
// `bytes` under that name.
absl::Status WriteDurably(const std::filesystem::path& path, std::string_view bytes);

// It need not exist.
absl::Status RemoveFile(const std::filesystem::path& path);

// Stops at the first error, be it the directory's or that of `visit`.
absl::Status ForEachName(const std::filesystem::path& directory,
                         absl::FunctionRef<absl::Status(const std::string& name)> visit);

}  // namespace namenode
