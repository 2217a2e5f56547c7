#include "src/protocol/grpc/headers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "darpc/log.h"
#include "src/base/errors.h"
#include "src/protocol/call_headers.h"

namespace darpc::internal {
namespace {

// HTTP/2, gRPC or darpc gives each of these names a meaning, so none of them is metadata.
constexpr auto kReservedHeaders = std::to_array<std::string_view>(
    {"connection", "content-length", "content-type", "grpc-accept-encoding", "grpc-encoding",
     "grpc-message", "grpc-status", "grpc-status-details-bin", "grpc-timeout", "host", "keep-alive",
     "proxy-connection", "te", "transfer-encoding", "upgrade", "user-agent", kGreetingHeader,
     kNotRunHeader});

constexpr int64_t kLargestTimeoutNumber = 99'999'999;
constexpr auto kTimeoutUnits = std::to_array<std::pair<char, Duration>>({
    {'n', std::chrono::nanoseconds(1)},
    {'u', std::chrono::microseconds(1)},
    {'m', std::chrono::milliseconds(1)},
    {'S', std::chrono::seconds(1)},
    {'M', std::chrono::minutes(1)},
    {'H', std::chrono::hours(1)},
});

bool IsReserved(std::string_view name) {
  return name.starts_with(':') ||
         std::ranges::find(kReservedHeaders, name) != kReservedHeaders.end();
}

bool IsBinary(std::string_view name) { return name.ends_with("-bin"); }

std::string HeaderNameOf(std::string_view key) {
  return absl::AsciiStrToLower({key.data(), key.size()});
}

// Returns an empty string if gRPC can carry the entry.
std::string_view FaultOf(const std::string& name, std::string_view value) {
  const auto fits = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  if (name.empty() || !std::ranges::all_of(name, fits)) {
    return "a key may have only letters, digits, dots, - and _";
  }
  if (IsReserved(name)) return "the protocol reserves that key";
  if (IsBinary(name) || IsHeaderText(value)) return {};
  return "its value must be printable ASCII with no space at either end, unless the key ends in "
         "-bin";
}

}  // namespace

HeaderList& HeaderList::Append(std::string_view name, std::string_view value, uint8_t flags) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  headers_.push_back({bytes(name), bytes(value), name.size(), value.size(), flags});
  return *this;
}

HeaderList& HeaderList::AddStatic(std::string_view name, std::string_view value) {
  return Append(name, value, NGHTTP2_NV_FLAG_NO_COPY_NAME | NGHTTP2_NV_FLAG_NO_COPY_VALUE);
}

HeaderList& HeaderList::Add(std::string_view name, std::string value) {
  return Append(name, texts_.emplace_front(std::move(value)), NGHTTP2_NV_FLAG_NO_COPY_NAME);
}

HeaderList& HeaderList::AddMetadata(const Metadata& metadata) {
  for (const auto [key, value] : metadata) {
    const std::string& name = texts_.emplace_front(HeaderNameOf(key));
    const std::string_view text =
        IsBinary(name) ? texts_.emplace_front(EncodeBinaryHeader(value)) : value;
    Append(name, text, NGHTTP2_NV_FLAG_NONE);
  }
  return *this;
}

absl::Status CheckGrpcMetadata(const Metadata& metadata) {
  for (const auto [key, value] : metadata) {
    const std::string_view fault = FaultOf(HeaderNameOf(key), value);
    if (fault.empty()) continue;
    return absl::InvalidArgumentError(
        Cat("gRPC cannot carry the metadata \"", Printable(Truncated(key, 100)), "\": ", fault));
  }
  return absl::OkStatus();
}

absl::Status AddToMetadata(std::string_view name, std::string_view value, Metadata& metadata) {
  if (IsReserved(name)) return absl::OkStatus();
  if (!IsBinary(name)) {
    metadata.Add(name, value);
    return CheckSize("the metadata", metadata);
  }
  // A proxy may have joined several values with commas.
  for (const absl::string_view part :
       absl::StrSplit(absl::string_view(value.data(), value.size()), ',')) {
    const std::optional<std::string> bytes = DecodeBinaryHeader({part.data(), part.size()});
    if (!bytes.has_value()) return ProtocolError(Cat("the value of ", name, " is not base64"));
    metadata.Add(name, *bytes);
    DARPC_RETURN_IF_ERROR(CheckSize("the metadata", metadata));
  }
  return absl::OkStatus();
}

bool IsHeaderText(std::string_view value) {
  return std::ranges::all_of(value, absl::ascii_isprint) && !value.starts_with(' ') &&
         !value.ends_with(' ');
}

bool IsGrpcContentType(std::string_view value) {
  const std::string_view type = value.substr(0, value.find(';'));
  return type == kGrpcContentType || type == "application/grpc+proto";
}

std::string EncodeBinaryHeader(std::string_view bytes) {
  std::string text = absl::Base64Escape({bytes.data(), bytes.size()});
  while (text.ends_with('=')) text.pop_back();
  return text;
}

std::optional<std::string> DecodeBinaryHeader(std::string_view value) {
  std::string bytes;
  if (!absl::Base64Unescape({value.data(), value.size()}, &bytes)) return std::nullopt;
  return bytes;
}

std::string EncodeGrpcTimeout(Duration timeout) {
  const Duration positive = std::max(timeout, Duration(1));
  const auto count = [&](Duration unit) { return (positive - Duration(1)) / unit + 1; };
  // The longest Duration has fewer hours than the largest number.
  const auto& [letter, unit] = *std::ranges::find_if(
      kTimeoutUnits, [&](const auto& each) { return count(each.second) <= kLargestTimeoutNumber; });
  return std::to_string(count(unit)) + letter;
}

std::optional<Duration> DecodeGrpcTimeout(std::string_view value) {
  uint32_t count = 0;

  const auto [letter, error] = std::from_chars(value.data(), value.data() + value.size(), count);
  if (error != std::errc() || letter + 1 != value.data() + value.size()) return std::nullopt;
  const auto* const found =
      std::ranges::find(kTimeoutUnits, *letter, &std::pair<char, Duration>::first);
  if (found == kTimeoutUnits.end()) return std::nullopt;
  const Duration unit = found->second;
  return count > Duration::max() / unit ? Duration::max() : count * unit;
}

}  // namespace darpc::internal
