#include "src/program/key_file.h"

#include <sys/stat.h>

#include <cstddef>

#include "absl/strings/str_cat.h"
#include "src/program/log.h"
#include "src/program/printable.h"
#include "src/program/text_file.h"

namespace darpc::program {
namespace {

constexpr size_t kLargestKeyFile = 1 << 20;
constexpr size_t kShortestGoodSecret = 16;
constexpr char kHowToMakeOne[] = "make one with: head -c 32 /dev/urandom | base64";

bool EveryoneMayRead(const std::string& path) {
  struct stat file = {};
  return path != "-" && stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) &&
         (file.st_mode & S_IROTH) != 0;
}

}  // namespace

absl::StatusOr<std::vector<Key>> ReadKeyFile(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadText(path, kLargestKeyFile);
  if (absl::IsInvalidArgument(text.status())) {
    return absl::InvalidArgumentError(
        absl::StrCat(text.status().message(), ". If it holds no key, ", kHowToMakeOne));
  }
  if (!text.ok()) return text.status();
  absl::StatusOr<std::vector<Key>> keys = ParseKeys(*text);
  if (!keys.ok()) {
    return absl::InvalidArgumentError(absl::StrCat(Quoted(path), ": ", keys.status().message()));
  }

  for (const Key& key : *keys) {
    const std::string secret =
        absl::StrCat("the secret of key ", Quoted(key.name), " in ", Quoted(path));
    // Raw random bytes would be cut into short secrets at each byte that happens to end a line.
    if (Printable(key.secret) != key.secret) {
      return absl::InvalidArgumentError(
          absl::StrCat(secret, " is not printable UTF-8; ", kHowToMakeOne));
    }
    if (key.secret.size() < kShortestGoodSecret) {
      Log(LogLevel::kWarning, absl::StrCat(secret, " has fewer than ", kShortestGoodSecret,
                                           " bytes and may be guessed; ", kHowToMakeOne));
    }
  }
  if (EveryoneMayRead(path)) {
    Log(LogLevel::kWarning,
        absl::StrCat("other users can read the key file ", Quoted(path), "; chmod 600 it"));
  }
  return keys;
}

}  // namespace darpc::program
