#pragma once

#include "absl/status/status.h"
#include "darpc/metadata.h"
#include "tools/darpc/schema.h"

namespace darpc::command {

// Writes a call's reply metadata and the details of its error to stderr, one on each line. A detail
// is shown as text if the schema has its type, and otherwise as bytes.
void ShowAnswerDetails(const Metadata& metadata, const absl::Status& status, const Schema& schema);

}  // namespace darpc::command
