#include "tools/darpc/output.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "src/program/printable.h"

namespace darpc::command {

absl::Status Print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    return absl::DataLossError(absl::ErrnoToStatus(errno, "cannot write to stdout").message());
  }
  return absl::OkStatus();
}

std::string FormatNumber(double number) {
  if (number == 0 || number >= 100) return absl::StrFormat("%.0f", number);
  return absl::StrFormat("%.*f", number >= 10 ? 1 : 2, number);
}

std::string FormatShortDuration(absl::Duration duration) {
  if (duration >= absl::Minutes(1)) {
    return absl::FormatDuration(absl::Trunc(duration, absl::Seconds(1)));
  }
  double count = absl::ToDoubleNanoseconds(duration);
  if (count < 1000) return absl::StrFormat("%.0f ns", count);
  for (const char* const unit : {" us", " ms"}) {
    count /= 1000;
    if (count < 999.5) return FormatNumber(count) + unit;
  }
  return FormatNumber(count / 1000) + " s";
}

Table::Table(const std::vector<Column>& columns) : rows_(1) {
  for (const Column& column : columns) {
    aligns_.push_back(column.align);
    rows_.front().push_back(column.heading);
  }
}

void Table::AddRow(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = cell.empty() ? "-" : program::Printable(cell);
  rows_.push_back(std::move(cells));
}

std::string Table::ToString() const {
  std::vector<size_t> widths(aligns_.size());
  for (const std::vector<std::string>& row : rows_) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const std::vector<std::string>& row : rows_) {
    std::string line;
    for (size_t i = 0; i < widths.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      absl::StrAppend(&line, aligns_[i] == Align::kLeft ? row[i] + padding : padding + row[i],
                      "  ");
    }
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return text;
}

}  // namespace darpc::command
