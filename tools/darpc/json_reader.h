// Protocol Buffers turns JSON into messages, but it can neither take a sequence from a pipe nor say
// where a mistake is. JsonReader runs nlohmann-json's parser over the input first, to do both.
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
  int64_t column = 1;  // Counted in characters.
};

// Unlike nlohmann::json, this tree keeps positions, repeated names and the digits of each number.
struct JsonValue {
  enum class Kind { kNull, kBoolean, kNumber, kString, kArray, kObject };

  Kind kind = Kind::kNull;
  Position position;   // For a member of an object, this is where its name starts.
  std::string name;    // Only a member of an object has a name.
  std::string string;  // The contents of a string, or the digits of a number.
  std::vector<JsonValue> children;
};

struct JsonDocument {
  JsonValue root;
  std::string text;
};

// Reads JSON values one after another. It never waits for a byte beyond the end of an object.
class JsonReader {
 public:
  // With `unwrap_arrays`, each element of an outermost array is a document.
  JsonReader(Input& input, bool unwrap_arrays) : input_(input), unwrap_arrays_(unwrap_arrays) {}

  // Returns nullopt at the end of the input. It must not be called again after an error.
  absl::StatusOr<std::optional<JsonDocument>> Next();

  // Returns an INVALID_ARGUMENT that names the input, the line and the column.
  absl::Status ErrorAt(Position position, const std::string& problem) const;

 private:
  class Parser;

  absl::StatusOr<bool> FindNext();
  absl::Status SyntaxError(Position position, const std::string& problem);

  std::optional<char> Peek();
  char Take();
  bool TakeIf(char wanted);
  void SkipSpace();

  Input& input_;
  const bool unwrap_arrays_;
  bool in_array_ = false;  // Whether the last document was an element of an outermost array.
  Position position_;
  std::string text_;  // The bytes of the current document so far.
};

}  // namespace darpc::command
