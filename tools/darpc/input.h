#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace darpc::command {

// The most text that is held at once: four times the largest message, as JSON is longer.
inline constexpr size_t kMaxTextBytes = size_t{256} << 20;

// Reads the text of a request argument as it arrives, and drops a leading byte-order mark. Only
// `Abandon` may be called from another thread.
class Input {
 public:
  // `given` is "-" for stdin, "@FILE", or the text itself. If it is absent, the text is "{}". That
  // is INVALID_ARGUMENT if stdin is a pipe or a file, because the user may have put the request
  // there.
  static absl::StatusOr<std::unique_ptr<Input>> Open(const std::optional<std::string>& given);

  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  ~Input();

  // Names the input in messages: "stdin", the file's name or "the argument".
  const std::string& name() const { return name_; }

  // Waits for the next byte. Returns nullopt at the end, or once `status()` is an error.
  std::optional<char> Peek() {
    if (next_ == buffer_.size() && !Refill()) return std::nullopt;
    return buffer_[next_];
  }

  // Moves past the byte that `Peek` gave.
  void Skip() { ++next_; }

  const absl::Status& status() const { return status_; }

  // A wait ends with DEADLINE_EXCEEDED at `deadline`.
  void set_deadline(absl::Time deadline) { deadline_ = deadline; }

  // Ends the current wait and all later ones with CANCELLED.
  void Abandon() const;

 private:
  explicit Input(std::string name);

  bool Refill();
  void SkipByteOrderMark();
  bool ReadMore();

  const std::string name_;
  int file_ = -1;
  int abandoned_ = -1;  // An eventfd.
  absl::Time deadline_ = absl::InfiniteFuture();

  std::string buffer_;
  size_t next_ = 0;
  bool started_ = false;
  bool ended_ = false;
  absl::Status status_;
};

}  // namespace darpc::command
