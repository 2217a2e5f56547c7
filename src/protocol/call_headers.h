// Call headers are the metadata, status payloads and list of attachments that precede a request, an
// answer or a close, in frames of their own.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/metadata.h"
#include "src/protocol/wire.h"

namespace darpc::internal {

// A range of offers with consecutive numbers.
struct OfferRange {
  OfferId operator[](size_t index) const { return OfferId{static_cast<uint64_t>(first) + index}; }

  OfferId first = {};
  uint16_t count = 0;
};

struct CallHeaders {
  Metadata metadata;
  Metadata payloads;
  OfferRange attachments;
};

// Returns an error if `metadata` is larger than Metadata::kMaxBytes.
absl::Status CheckSize(std::string_view what, const Metadata& metadata);

// These copy the application's payloads out of and into a status. They skip the library's own
// payloads, which describe only one hop.
Metadata PayloadsOf(const absl::Status& status);
absl::Status WithPayloads(absl::Status status, const Metadata& payloads);

// Collects the frames of one CallHeaders, for the Endpoint that owns it. The frame that the headers
// belong to must arrive before other headers begin, so a connection holds at most one set.
class CallHeadersReader {
 public:
  bool empty() const { return !started_; }

  // An error says what the peer did wrong.
  absl::Status Add(const Frame& piece);
  absl::StatusOr<CallHeaders> Take(Ticket ticket);

 private:
  bool started_ = false;
  Ticket ticket_;
  std::vector<std::byte> metadata_;
  std::vector<std::byte> payloads_;
  OfferRange attachments_;
};

}  // namespace darpc::internal
