#include "tools/darpc/input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "absl/time/clock.h"
#include "src/program/utf8.h"

namespace darpc::command {
namespace {

using program::kByteOrderMark;

absl::Status CannotRead(const std::string& name) {
  return absl::InvalidArgumentError(absl::ErrnoToStatus(errno, "cannot read " + name).message());
}

// Some shells make their pipes of sockets. Looking for bytes instead would race with the writer.
bool StdinIsPipeOrFile() {
  struct stat file = {};
  return fstat(STDIN_FILENO, &file) == 0 &&
         (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) || S_ISREG(file.st_mode));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Input>> Input::Open(const std::optional<std::string>& given) {
  if (!given.has_value() && StdinIsPipeOrFile()) {
    return absl::InvalidArgumentError(
        "no request is given, and stdin is a pipe or a file; after METHOD, put - to read the "
        "request from stdin, or {} to send an empty one");
  }
  const std::string argument = given.value_or("{}");
  const bool from_stdin = argument == "-" || argument == "@-" || argument == "@/dev/stdin";
  if (!from_stdin && !argument.starts_with('@')) {
    std::unique_ptr<Input> input(new Input("the argument"));
    input->buffer_ = argument.substr(argument.starts_with(kByteOrderMark) ? 3 : 0);
    input->ended_ = true;
    return input;
  }
  if (argument == "@") return absl::InvalidArgumentError("@ needs a file's name; - is stdin");

  std::unique_ptr<Input> input(new Input(from_stdin ? "stdin" : argument.substr(1)));
  input->file_ = from_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                            : open(input->name_.c_str(), O_RDONLY | O_CLOEXEC);
  if (input->file_ < 0) return CannotRead(input->name_);
  input->abandoned_ = eventfd(0, EFD_CLOEXEC);
  if (input->abandoned_ < 0) return absl::ErrnoToStatus(errno, "cannot make an eventfd");
  return input;
}

Input::Input(std::string name) : name_(std::move(name)) {}

Input::~Input() {
  if (file_ >= 0) close(file_);
  if (abandoned_ >= 0) close(abandoned_);
}

void Input::Abandon() const {
  if (abandoned_ >= 0) eventfd_write(abandoned_, 1);
}

bool Input::Refill() {
  buffer_.clear();
  next_ = 0;
  if (!std::exchange(started_, true)) SkipByteOrderMark();
  if (buffer_.empty()) ReadMore();
  if (!status_.ok()) buffer_.clear();
  return !buffer_.empty();
}

void Input::SkipByteOrderMark() {
  while (kByteOrderMark.starts_with(buffer_) && buffer_ != kByteOrderMark && ReadMore()) {
  }
  if (buffer_.starts_with(kByteOrderMark)) buffer_.erase(0, kByteOrderMark.size());
}

bool Input::ReadMore() {
  while (!ended_ && status_.ok()) {
    std::array<pollfd, 2> waits = {{{file_, POLLIN, 0}, {abandoned_, POLLIN, 0}}};
    const timespec timeout =
        absl::ToTimespec(std::clamp(deadline_ - absl::Now(), absl::ZeroDuration(), absl::Hours(1)));
    if (ppoll(waits.data(), waits.size(), &timeout, nullptr) < 0 && errno != EINTR) {
      status_ = CannotRead(name_);
    } else if (waits[1].revents != 0) {
      status_ = absl::CancelledError("the rest of " + name_ + " is not needed");
    } else if (absl::Now() >= deadline_) {
      status_ = absl::DeadlineExceededError("the timeout passed before " + name_ + " ended");
    } else if (waits[0].revents != 0) {
      std::array<char, size_t{64} << 10> chunk;
      const ssize_t count = read(file_, chunk.data(), chunk.size());
      if (count > 0) {
        buffer_.append(chunk.data(), static_cast<size_t>(count));
        return true;
      }
      ended_ = count == 0;
      if (!ended_ && errno != EINTR && errno != EAGAIN) status_ = CannotRead(name_);
    }
  }
  return false;
}

}  // namespace darpc::command
