#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"

namespace namenode {

// A well-formed absolute path, as the names in it. It points into the text that it came from.
class Path {
 public:
  // Doubled slashes count as one. INVALID_ARGUMENT for a relative path, a NUL, a name `.` or `..`,
  // or a name or path that is too long.
  static absl::StatusOr<Path> Parse(std::string_view text);

  // The number of names: zero for the root.
  size_t depth() const { return names_.size(); }
  std::string_view name(size_t index) const { return names_[index]; }
  std::string_view last_name() const { return names_.back(); }

  // Whether it ended in a slash, which only a directory's path may.
  bool wants_directory() const { return wants_directory_; }

  // The bytes in its names and one slash before each.
  size_t length() const;

  // The path of its first `depth` names.
  Path Prefix(size_t depth) const;

  // `name` comes from another Path. The result may be longer than a path can be.
  Path Child(std::string_view name) const;

  // With single slashes, and none at the end.
  std::string ToString() const;

 private:
  Path() = default;

  absl::InlinedVector<std::string_view, 8> names_;
  bool wants_directory_ = false;
};

// A path for a message: quoted, free of control characters, and without its middle if it is long.
std::string Show(std::string_view path);
inline std::string Show(const Path& path) { return Show(path.ToString()); }

}  // namespace namenode
