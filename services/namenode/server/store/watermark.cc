#include "services/namenode/server/store/watermark.h"

#include <fcntl.h>

#include <span>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"

namespace namenode {
namespace {

// The number is written twice, so that damage to either copy is detected.
std::string TextOf(uint64_t commits) { return absl::StrFormat("%020d %020d\n", commits, commits); }

}  // namespace

absl::StatusOr<Watermark> Watermark::Open(const std::filesystem::path& directory) {
  absl::StatusOr<File> file = File::Open(directory / kName, O_RDWR | O_CREAT);
  if (!file.ok()) return file.status();
  const absl::StatusOr<bool> locked = file->TryLock();
  if (!locked.ok()) return locked.status();
  if (!*locked) return absl::FailedPreconditionError("another process is using it");
  std::string text(TextOf(0).size() + 1, '\0');
  const absl::StatusOr<size_t> size = file->ReadAt(0, std::as_writable_bytes(std::span(text)));
  if (!size.ok()) return size.status();
  text.resize(*size);

  // A power cut can leave a new file empty, or full of zeros.
  uint64_t commits = 0;
  if (text.find_first_not_of('\0') != std::string::npos &&
      (!absl::SimpleAtoi(text.substr(0, text.find(' ')), &commits) || text != TextOf(commits))) {
    return absl::DataLossError(
        absl::StrFormat("the file `%s` cannot be understood; remove it to go on without its check",
                        std::string(kName)));
  }
  return Watermark(*std::move(file), commits);
}

absl::Status Watermark::Raise(uint64_t commits) {
  commits_ = commits;
  return file_.WriteAt(0, TextOf(commits));
}

}  // namespace namenode
