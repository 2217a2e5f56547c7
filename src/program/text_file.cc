#include "src/program/text_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "src/program/printable.h"

namespace darpc::program {
namespace {

constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";

// Without a mark, UTF-16 shows in the zero half of its first character, which is ASCII.
std::optional<std::endian> Utf16Order(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe")) return std::endian::little;
  if (bytes.starts_with("\xfe\xff")) return std::endian::big;
  if (bytes.size() < 2 || (bytes[0] == 0) == (bytes[1] == 0)) return std::nullopt;
  return bytes[0] == 0 ? std::endian::big : std::endian::little;
}

void AppendUtf8(char32_t c, std::string& text) {
  constexpr std::array<char32_t, 4> kLeads = {0x00, 0xc0, 0xe0, 0xf0};
  const int continuations = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
  text += static_cast<char>(kLeads[continuations] | (c >> (6 * continuations)));
  for (int i = continuations - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | ((c >> (6 * i)) & 0x3f));
  }
}

std::optional<std::string> FromUtf16(std::string_view bytes, std::endian order) {
  if (bytes.size() % 2 != 0) return std::nullopt;
  const auto take = [&bytes, order]() -> char32_t {
    const auto first = static_cast<unsigned char>(bytes[0]);
    const auto second = static_cast<unsigned char>(bytes[1]);
    bytes.remove_prefix(2);
    return order == std::endian::big ? (first << 8) | second : (second << 8) | first;
  };
  std::string text;
  while (!bytes.empty()) {
    char32_t c = take();
    if (c >= 0xd800 && c <= 0xdfff) {
      const char32_t low = bytes.empty() ? 0 : take();
      if (c >= 0xdc00 || low < 0xdc00 || low > 0xdfff) return std::nullopt;
      c = 0x10000 + ((c - 0xd800) << 10) + (low - 0xdc00);
    }
    AppendUtf8(c, text);
  }
  return text;
}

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

absl::StatusOr<std::string> ReadBytes(const std::string& path, size_t max_bytes) {
  if (path == "-") return ReadToEnd(STDIN_FILENO, max_bytes);
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return LastError();
  const absl::Cleanup closer = [fd] { close(fd); };
  return ReadToEnd(fd, max_bytes);
}

}  // namespace

absl::StatusOr<std::string> ReadText(const std::string& path, size_t max_bytes) {
  absl::StatusOr<std::string> text = ReadBytes(path, max_bytes);
  if (text.ok()) text = DecodeText(*std::move(text));
  if (text.ok()) return text;
  return absl::Status(text.status().code(),
                      absl::StrCat("cannot read ", path == "-" ? "stdin" : Quoted(path), ": ",
                                   text.status().message()));
}

absl::StatusOr<std::string> DecodeText(std::string bytes) {
  if (const std::optional<std::endian> order = Utf16Order(bytes)) {
    std::optional<std::string> text = FromUtf16(bytes, *order);
    if (!text) return absl::InvalidArgumentError("it is broken UTF-16; save it as UTF-8");
    bytes = *std::move(text);
  }
  // A tool that does not know the mark may have put a second one before it.
  size_t start = 0;
  while (std::string_view(bytes).substr(start).starts_with(kUtf8Mark)) start += kUtf8Mark.size();
  bytes.erase(0, start);
  if (bytes.find('\0') != std::string::npos) {
    return absl::InvalidArgumentError("it has a zero byte, so it is not text; save it as UTF-8");
  }
  return bytes;
}

}  // namespace darpc::program
