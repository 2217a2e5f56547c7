#include "src/protocol/grpc/status.h"

#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "darpc/v1/grpc_status.pb.h"
#include "src/base/errors.h"
#include "src/protocol/call_headers.h"

namespace darpc::internal {
namespace {

// The encoded message and details take at most this much each.
constexpr size_t kLongestStatusHeader = 3584;

std::string PercentEncoded(std::string_view text) {
  std::string encoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool outer_space = c == ' ' && (i == 0 || i + 1 == text.size());
    if (absl::ascii_isprint(c) && c != '%' && !outer_space) {
      encoded += c;
    } else {
      absl::StrAppendFormat(&encoded, "%%%02X", static_cast<unsigned char>(c));
    }
  }
  return encoded;
}

// A percent sign that starts no escape stands for itself.
std::string PercentDecoded(std::string_view encoded) {
  std::string text;
  for (size_t i = 0; i < encoded.size(); ++i) {
    auto byte = static_cast<unsigned char>(encoded[i]);
    if (byte == '%' && i + 2 < encoded.size() && absl::ascii_isxdigit(encoded[i + 1]) &&
        absl::ascii_isxdigit(encoded[i + 2])) {
      std::from_chars(&encoded[i + 1], &encoded[i + 2] + 1, byte, 16);
      i += 2;
    }
    text += static_cast<char>(byte);
  }
  return text;
}

std::string_view CutToFit(std::string_view message, size_t room) {
  message = Truncated(message, room);
  return PercentEncoded(message).size() <= room ? message : Truncated(message, room / 3);
}

std::string EncodeDetails(const absl::Status& status, std::string_view message) {
  v1::grpc_status::Status details;
  for (const auto [url, value] : PayloadsOf(status)) {
    v1::grpc_status::Status::Detail& detail = *details.add_details();
    detail.set_type_url(std::string(url));
    detail.set_value(std::string(value));
  }
  if (details.details().empty()) return {};
  details.set_code(static_cast<int>(status.code()));
  details.set_message(std::string(message));
  return EncodeBinaryHeader(details.SerializeAsString());
}

}  // namespace

void AddStatus(const absl::Status& status, HeaderList& trailers) {
  if (status.ok()) {
    trailers.AddStatic("grpc-status", "0");
    return;
  }
  const std::string_view message = CutToFit(MessageOf(status), kLongestStatusHeader);
  std::string text = PercentEncoded(message);
  if (std::string details = EncodeDetails(status, message); details.size() > kLongestStatusHeader) {
    text += " (its payloads were left out: they are too large for gRPC's trailers)";
  } else if (!details.empty()) {
    trailers.Add("grpc-status-details-bin", std::move(details));
  }
  trailers.Add("grpc-status", std::to_string(static_cast<int>(status.code())));
  trailers.Add("grpc-message", std::move(text));
}

bool StatusReader::TryAdd(std::string_view name, std::string_view value) {
  if (name == "grpc-status") {
    int code = 0;
    const auto [rest, error] = std::from_chars(value.data(), value.data() + value.size(), code);
    code_ = error == std::errc() && rest == value.data() + value.size()
                ? code
                : static_cast<int>(absl::StatusCode::kUnknown);
  } else if (name == "grpc-message") {
    message_ = PercentDecoded(value);
  } else if (name == "grpc-status-details-bin") {
    details_ = DecodeBinaryHeader(value).value_or("");
  } else {
    return false;
  }
  return true;
}

absl::Status StatusReader::status() const {
  if (!code_.has_value()) return ProtocolError("the answer ends without a grpc-status");
  if (*code_ == 0) return absl::OkStatus();
  Metadata payloads;
  if (v1::grpc_status::Status details; details.ParseFromString(details_)) {
    for (const auto& detail : details.details()) payloads.Add(detail.type_url(), detail.value());
  }
  return WithPayloads(PeerError(*code_, message_), payloads);
}

absl::Status StatusOfHttp(int http_status, std::string_view content_type) {
  const std::string message = Cat("the answer is not gRPC: it has the HTTP status ", http_status,
                                  " and the content type \"", content_type, "\"");
  switch (http_status) {
    case 400:
      return absl::InternalError(message);
    case 401:
      return absl::UnauthenticatedError(message);
    case 403:
      return absl::PermissionDeniedError(message);
    case 404:
      return absl::UnimplementedError(message);
    case 429:
    case 502:
    case 503:
    case 504:
      return absl::UnavailableError(message);
    default:
      return absl::UnknownError(message);
  }
}

absl::Status StatusOfReset(uint32_t error_code) {
  const std::string message =
      Cat("the HTTP/2 stream was reset with ", nghttp2_http2_strerror(error_code));
  switch (error_code) {
    case NGHTTP2_REFUSED_STREAM:
      return NotRun(absl::UnavailableError(message));
    case NGHTTP2_CANCEL:
      return absl::CancelledError(message);
    case NGHTTP2_ENHANCE_YOUR_CALM:
      return absl::ResourceExhaustedError(message);
    case NGHTTP2_INADEQUATE_SECURITY:
      return absl::PermissionDeniedError(message);
    default:
      return absl::InternalError(message);
  }
}

}  // namespace darpc::internal
