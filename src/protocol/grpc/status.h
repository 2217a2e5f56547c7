// Converts a call's status to and from the forms that it has in HTTP/2.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "src/protocol/grpc/headers.h"

namespace darpc::internal {

// Adds the code, the message and the payloads. A long message is cut, and long payloads are left
// out, because gRPC clients take only 8 KiB of trailers.
void AddStatus(const absl::Status& status, HeaderList& trailers);

// Collects the headers that make up a status.
class StatusReader {
 public:
  // Returns false if the header is not one of them.
  bool TryAdd(std::string_view name, std::string_view value);

  bool has_status() const { return code_.has_value(); }
  absl::Status status() const;

 private:
  std::optional<int> code_;
  std::string message_;
  std::string details_;
};

// Returns the status of a call whose answer is not gRPC, as a proxy's may be.
absl::Status StatusOfHttp(int http_status, std::string_view content_type);

// Returns the status of a call whose stream was reset.
absl::Status StatusOfReset(uint32_t error_code);

}  // namespace darpc::internal
