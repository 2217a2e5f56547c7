#include "src/program/printable.h"

namespace darpc::program {

std::string Quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  quoted += '"';
  return Printable(quoted);
}

}  // namespace darpc::program
