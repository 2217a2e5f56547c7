#include "src/program/text_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string_view>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "src/program/json.h"
#include "src/program/printable.h"
#include "src/program/utf8.h"

namespace darpc::program {
namespace {

absl::Status LastError() {
  const int error = errno;
  return {absl::ErrnoToStatusCode(error), std::generic_category().message(error)};
}

absl::StatusOr<std::string> ReadToEnd(int fd, size_t max_bytes) {
  std::string bytes;
  std::array<char, 16384> chunk = {};
  while (const ssize_t count = read(fd, chunk.data(), chunk.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return LastError();
    if (static_cast<size_t>(count) > max_bytes - bytes.size()) {
      return absl::InvalidArgumentError(absl::StrCat("it has more than ", max_bytes, " bytes"));
    }
    bytes.append(chunk.data(), count);
  }
  return bytes;
}

absl::StatusOr<std::string> ReadPath(const std::string& path, size_t max_bytes) {
  if (path == "-") return ReadToEnd(STDIN_FILENO, max_bytes);
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return LastError();
  const absl::Cleanup closer = [fd] { close(fd); };
  return ReadToEnd(fd, max_bytes);
}

// UTF-16 without a byte-order mark is often well-formed UTF-8, but it has zero bytes.
absl::Status CheckUtf8(const std::string& text) {
  int number = 0;
  for (const absl::string_view piece : absl::StrSplit(text, '\n')) {
    const std::string_view line(piece.data(), piece.size());
    ++number;
    if (!IsUtf8(line) || line.find('\0') != std::string_view::npos) {
      return absl::InvalidArgumentError(
          absl::StrCat("line ", number, " is not UTF-8; save the file as UTF-8"));
    }
  }
  return absl::OkStatus();
}

absl::Status CannotRead(const std::string& path, const absl::Status& why) {
  return {why.code(),
          absl::StrCat("cannot read ", path == "-" ? "stdin" : Quoted(path), ": ", why.message())};
}

}  // namespace

absl::StatusOr<std::string> ReadBytes(const std::string& path, size_t max_bytes) {
  absl::StatusOr<std::string> bytes = ReadPath(path, max_bytes);
  if (!bytes.ok()) return CannotRead(path, bytes.status());
  return bytes;
}

absl::StatusOr<std::string> ReadText(const std::string& path, size_t max_bytes) {
  const absl::StatusOr<std::string> text = ReadBytes(path, max_bytes);
  if (!text.ok()) return text.status();
  if (const absl::Status utf8 = CheckUtf8(*text); !utf8.ok()) return CannotRead(path, utf8);
  return text->substr(text->starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

}  // namespace darpc::program
