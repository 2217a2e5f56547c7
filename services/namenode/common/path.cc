#include "services/namenode/common/path.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "services/namenode/common/protocol.h"
#include "src/program/printable.h"

namespace namenode {
namespace {

template <typename... Pieces>
absl::Status Invalid(std::string_view text, const Pieces&... why) {
  return absl::InvalidArgumentError(absl::StrCat("invalid path ", QuotePath(text), ": ", why...));
}

}  // namespace

absl::StatusOr<Path> Path::Parse(std::string_view text) {
  if (!text.starts_with('/')) {
    return Invalid(text, "there is no current directory; start it with /");
  }
  if (text.size() > kMaxPathBytes) {
    return Invalid(text, "it has ", text.size(), " bytes, and the limit is ", kMaxPathBytes);
  }
  if (text.find('\0') != std::string_view::npos) return Invalid(text, "a name cannot hold a NUL");

  Path path;
  path.wants_directory_ = text.ends_with('/');
  for (size_t start = 1; start < text.size();) {
    // Names are short, so this loop is faster than a call of `find`.
    size_t end = start;
    while (end < text.size() && text[end] != '/') ++end;
    const std::string_view name = text.substr(start, end - start);
    if (name.size() > kMaxNameBytes) {
      return Invalid(text, "a name in it has ", name.size(), " bytes, and the limit is ",
                     kMaxNameBytes);
    }
    if (name == "." || name == "..") {
      return Invalid(text, ". and .. are not names; spell the path out from /");
    }
    if (!name.empty()) path.names_.push_back(name);
    start = end + 1;
  }
  return path;
}

size_t Path::length() const {
  size_t bytes = 0;
  for (const std::string_view name : names_) bytes += 1 + name.size();
  return bytes;
}

Path Path::Prefix(size_t depth) const {
  Path prefix;
  prefix.names_.assign(names_.begin(), names_.begin() + depth);
  return prefix;
}

Path Path::Child(std::string_view name) const {
  Path child = Prefix(depth());
  child.names_.push_back(name);
  return child;
}

std::string Path::ToString() const {
  std::string text;
  for (const std::string_view name : names_) text.append("/").append(name);
  return text.empty() ? "/" : text;
}

std::string QuotePath(std::string_view path) {
  using ::darpc::program::Quoted;
  constexpr size_t kShownAtEachEnd = 80;
  if (path.size() <= 2 * kShownAtEachEnd) return Quoted(path);
  return absl::StrCat(Quoted(path.substr(0, kShownAtEachEnd)), "...",
                      Quoted(path.substr(path.size() - kShownAtEachEnd)));
}

}  // namespace namenode
