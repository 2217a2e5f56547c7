// Assertions on statuses and on the library's log.
#pragma once

#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/log.h"
#include "darpc/status.h"
#include "gtest/gtest.h"
#include "tests/support/waiting.h"

namespace darpc::test {

using Code = absl::StatusCode;

inline absl::Status StatusOf(const absl::Status& status) { return status; }

template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Use these in EXPECT_TRUE and ASSERT_TRUE. `result` is a Status or a StatusOr.
template <typename Result>
::testing::AssertionResult Is(const Result& result, absl::StatusCode code,
                              std::string_view text = {}) {
  const absl::Status status = StatusOf(result);
  const bool matches =
      status.code() == code && std::string(status.message()).find(text) != std::string::npos;
  return ::testing::AssertionResult(matches) << "the status is " << status.ToString();
}

template <typename Result>
::testing::AssertionResult IsOk(const Result& result) {
  return Is(result, absl::StatusCode::kOk);
}

template <typename Result>
::testing::AssertionResult IsShed(const Result& result) {
  return Is(result, absl::StatusCode::kResourceExhausted, "would miss its deadline");
}

// Returns the value, without which the test cannot go on.
template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) {
    ADD_FAILURE() << result.status();
    std::abort();
  }
  return *std::move(result);
}

// Captures the library's log while it lives.
class LogCapture {
 public:
  LogCapture() {
    SetLogSink([this](LogLevel, std::string_view line) { lines_.Add(std::string(line)); });
  }
  LogCapture(const LogCapture&) = delete;
  LogCapture& operator=(const LogCapture&) = delete;
  ~LogCapture() { SetLogSink(nullptr); }

  bool Has(std::string_view text) const { return !LinesWith(text).empty(); }

  std::vector<std::string> LinesWith(std::string_view text) const {
    std::vector<std::string> lines = lines_.items();
    std::erase_if(lines,
                  [&](const std::string& line) { return line.find(text) == std::string::npos; });
    return lines;
  }

 private:
  Record<std::string> lines_;
};

}  // namespace darpc::test
