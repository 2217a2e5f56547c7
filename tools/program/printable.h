// Shows bytes that came from a user or a peer without letting them drive a terminal or forge a
// line.
#pragma once

#include <string>
#include <string_view>

namespace darpc::program {

// `text` with `\xNN` for each byte of a control character, a line separator, a change of writing
// direction or malformed UTF-8. Everything else is kept, so a second pass changes nothing.
std::string Printable(std::string_view text);

// As `Printable`, between double quotes and with `"` and `\` escaped, so that no two texts agree.
std::string Quoted(std::string_view text);

}  // namespace darpc::program
