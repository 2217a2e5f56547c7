// How the commands write their results.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace darpc::command {

// Writes `text` to stdout at once, so that a reader at the end of a pipe need not wait.
absl::Status Print(std::string_view text);

// These print about three significant digits: "12.3 us", "0.25".
std::string FormatShortDuration(absl::Duration duration);

std::string FormatNumber(double number);

// Lays out text in aligned columns.
class Table {
 public:
  enum class Align { kLeft, kRight };

  struct Column {
    std::string heading;
    Align align = Align::kRight;
  };

  explicit Table(const std::vector<Column>& columns);

  // Takes one cell for each column. The cells are escaped, so they may hold a peer's text.
  void AddRow(std::vector<std::string> cells);

  std::string ToString() const;

 private:
  std::vector<Align> aligns_;
  std::vector<std::vector<std::string>> rows_;  // The first row has the headings.
};

}  // namespace darpc::command
