// The metadata, status payloads and list of attachments that go ahead of a request, an answer or a
// close, in frames of their own.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/metadata.h"
#include "src/protocol/wire.h"

namespace darpc::internal {

// Offers with consecutive numbers.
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

// An error if `metadata` is beyond the limit.
absl::Status CheckSize(std::string_view what, const Metadata& metadata);

// Those of the application. The library's own marks tell of one hop, and stay behind.
Metadata PayloadsOf(const absl::Status& status);
absl::Status WithPayloads(absl::Status status, const Metadata& payloads);

// Collects the pieces of one annex. The frame that they belong to has to follow before another
// annex begins, so a connection holds at most one.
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
