#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"

namespace namenode {

// A valid absolute path, split into names. It is a value that points into the parsed text, which
// must outlive it.
class Path {
 public:
  // Repeated slashes count as one. Returns INVALID_ARGUMENT for a relative path, a NUL, a name `.`
  // or `..`, or a name or path that is too long.
  static absl::StatusOr<Path> Parse(std::string_view text);

  // Returns the number of names, which is zero for the root.
  size_t depth() const { return names_.size(); }
  std::string_view name(size_t index) const { return names_[index]; }
  std::string_view last_name() const { return names_.back(); }

  // Whether the text ended in a slash, which is valid only for a directory.
  bool wants_directory() const { return wants_directory_; }

  // Returns the bytes in the names, plus one slash before each name.
  size_t length() const;

  // Returns the path of the first `depth` names.
  Path Prefix(size_t depth) const;

  // `name` must come from another Path. The result may exceed kMaxPathBytes.
  Path Child(std::string_view name) const;

  // The text has single slashes, and no trailing slash.
  std::string ToString() const;

 private:
  Path() = default;

  absl::InlinedVector<std::string_view, 8> names_;
  bool wants_directory_ = false;
};

// Quotes a path for a message, escaping control characters and shortening a long path.
std::string QuotePath(std::string_view path);
inline std::string QuotePath(const Path& path) { return QuotePath(path.ToString()); }

}  // namespace namenode
