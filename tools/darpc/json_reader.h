// Protocol Buffers turns JSON into messages, but can neither take a sequence from a pipe nor say
// where a mistake is. This reader goes ahead of it and does both.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/darpc/input.h"

namespace darpc::command {

struct Position {
  int64_t line = 1;
  int64_t column = 1;  // In characters.
};

struct JsonValue {
  enum class Kind { kNull, kBoolean, kNumber, kString, kArray, kObject };

  Kind kind = Kind::kNull;
  Position position;   // Of a member of an object: that of its name.
  std::string name;    // If it is a member of an object.
  std::string string;  // Of a string, or a number as it was written.
  std::vector<JsonValue> children;
};

struct JsonDocument {
  JsonValue root;
  std::string text;
};

// Reads JSON values one after another. It never waits for a byte beyond the end of an object.
class JsonReader {
 public:
  // With `unwrap_arrays`, an outermost array stands for its elements.
  JsonReader(Input& input, bool unwrap_arrays) : input_(input), unwrap_arrays_(unwrap_arrays) {}

  // None at the end. After an error it must not be called again.
  absl::StatusOr<std::optional<JsonDocument>> Next();

  // INVALID_ARGUMENT that names the input, the line and the column.
  absl::Status ErrorAt(Position position, const std::string& problem) const;

 private:
  absl::StatusOr<bool> FindNext();
  absl::Status ReadValue(JsonValue& value, int depth);
  absl::Status ReadChildren(JsonValue& parent, char closer, int depth);
  absl::Status ReadName(JsonValue& member);
  absl::Status ReadWord(JsonValue& value);
  absl::Status ReadString(std::string& string);
  absl::Status ReadEscape(std::string& string);
  std::optional<char32_t> ReadCodeUnit();
  bool ReadCharacter(std::string& string);

  std::optional<char> Peek();
  char Take();
  bool TakeIf(char wanted);
  void SkipSpace();
  absl::Status Expected(const std::string& what);

  Input& input_;
  const bool unwrap_arrays_;
  bool in_array_ = false;  // An outermost one, of which an element has been read.
  Position position_;
  std::string text_;  // What has been taken of the present document.
};

}  // namespace darpc::command
