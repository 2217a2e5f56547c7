// The HTTP/2 headers of a gRPC call, apart from its status. gRPC's PROTOCOL-HTTP2 document is the
// specification.
#pragma once

#include <nghttp2/nghttp2.h>

#include <forward_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "darpc/metadata.h"
#include "src/base/clock.h"

namespace darpc::internal {

inline constexpr std::string_view kGrpcContentType = "application/grpc";

// darpc adds these two headers to gRPC's. The first carries `ChannelOptions::greeting`, and the
// second says that no handler has seen the call.
inline constexpr std::string_view kGreetingHeader = "darpc-greeting-bin";
inline constexpr std::string_view kNotRunHeader = "darpc-not-run";

// Headers that are about to be submitted to nghttp2. Every `name` has static storage.
class HeaderList {
 public:
  // `value` has static storage too.
  HeaderList& AddStatic(std::string_view name, std::string_view value);

  HeaderList& Add(std::string_view name, std::string value);

  // `metadata` must have passed `CheckGrpcMetadata`.
  HeaderList& AddMetadata(const Metadata& metadata);

  const nghttp2_nv* data() const { return headers_.data(); }
  size_t size() const { return headers_.size(); }

 private:
  HeaderList& Append(std::string_view name, std::string_view value, uint8_t flags);

  absl::InlinedVector<nghttp2_nv, 12> headers_;
  std::forward_list<std::string> texts_;
};

// Returns INVALID_ARGUMENT if gRPC cannot carry one of the entries.
absl::Status CheckGrpcMetadata(const Metadata& metadata);

// Adds a header that has arrived to `metadata`, unless the header belongs to the protocol.
absl::Status AddToMetadata(std::string_view name, std::string_view value, Metadata& metadata);

// Says whether HTTP/2 can carry `value` as it is.
bool IsHeaderText(std::string_view value);

// Says whether the content is gRPC with Protocol Buffers.
bool IsGrpcContentType(std::string_view value);

// These convert the value of a header whose name ends in "-bin".
std::string EncodeBinaryHeader(std::string_view bytes);
std::optional<std::string> DecodeBinaryHeader(std::string_view value);

// These convert the value of grpc-timeout. Encoding rounds up.
std::string EncodeGrpcTimeout(Duration timeout);
std::optional<Duration> DecodeGrpcTimeout(std::string_view value);

}  // namespace darpc::internal
