// Shows bytes that came from a user or a peer without letting them drive a terminal or forge a
// line.
#pragma once

#include <string>
#include <string_view>

#include "darpc/log.h"

namespace darpc::program {

using ::darpc::Printable;

// Applies `Printable`, escapes `"` and `\`, and adds double quotes. Different texts never give the
// same result.
std::string Quoted(std::string_view text);

}  // namespace darpc::program
