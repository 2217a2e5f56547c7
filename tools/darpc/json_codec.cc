#include "tools/darpc/json_codec.h"

#include <cstdint>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "google/protobuf/dynamic_message.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/type.pb.h"
#include "google/protobuf/util/json_util.h"
#include "google/protobuf/util/type_resolver_util.h"
#include "src/program/log.h"
#include "src/program/printable.h"
#include "src/program/utf8.h"
#include "tools/darpc/output.h"

namespace darpc::command {

namespace pb = ::google::protobuf;

namespace {

constexpr char kUrlPrefix[] = "type.googleapis.com";

#if GOOGLE_PROTOBUF_VERSION < 4022000
using ProtobufStatus = pb::util::Status;
using pb::util::NotFoundError;
#else
using ProtobufStatus = absl::Status;
using absl::NotFoundError;
#endif

#if GOOGLE_PROTOBUF_VERSION < 5026000
constexpr auto kPrintDefaults = &pb::util::JsonPrintOptions::always_print_primitive_fields;
#else
constexpr auto kPrintDefaults = &pb::util::JsonPrintOptions::always_print_fields_with_no_presence;
#endif

// `name` may be a URL already, with any host.
std::string UrlOf(std::string_view name) {
  return std::string(kUrlPrefix) + "/" + std::string(name.substr(name.rfind('/') + 1));
}

// Maps are sorted by key, so that the same reply is always the same text.
std::string SerializeInOrder(const pb::Message& message) {
  std::string bytes;
  {
    pb::io::StringOutputStream sink(&bytes);
    pb::io::CodedOutputStream stream(&sink);
    stream.SetSerializationDeterministic(true);
    std::ignore = message.SerializePartialToCodedStream(&stream);  // It was parsed, so it fits.
  }
  return bytes;
}

// Puts a \u escape in place of each character that could control a terminal. Protocol Buffers
// escapes all such characters in ASCII, but only some beyond it.
std::string EscapeControlCharacters(std::string_view json) {
  std::string escaped;
  escaped.reserve(json.size());
  while (!json.empty()) {
    const std::string_view character = program::FirstCharacter(json);
    json.remove_prefix(character.size());
    if (absl::ascii_isascii(character.front()) || program::Printable(character) == character) {
      escaped += character;
      continue;
    }
    const uint32_t code = program::CodePoint(character);
    absl::StrAppendFormat(&escaped, "\\u%04x", code <= 0xffff ? code : 0xfffd);
  }
  return escaped;
}

// Returns the first line of the message, because further lines only quote the input.
std::string Reason(const ProtobufStatus& status) {
  const std::string message(status.message());
  const absl::string_view reason =
      absl::StripAsciiWhitespace(absl::string_view(message).substr(0, message.find('\n')));
  return std::string(absl::StripPrefix(reason, ": "));  // An empty field path leaves this.
}

}  // namespace

class JsonCodec::Types final : public pb::util::TypeResolver {
 public:
  explicit Types(const pb::DescriptorPool& pool)
      : known_(pb::util::NewTypeResolverForDescriptorPool(kUrlPrefix, &pool)) {}

  // An unknown type is treated as a message without fields, so that the rest can be shown.
  ProtobufStatus ResolveMessageType(const std::string& url, pb::Type* type) override {
    if (url.empty()) return NotFoundError("");  // The printer asks for scalars' types too.
    if (!known_->ResolveMessageType(UrlOf(url), type).ok() && !std::exchange(warned_, true)) {
      program::Log(LogLevel::kWarning,
                   "the server does not describe " + url + ", so its fields are left out");
    }
    return ProtobufStatus();
  }

  ProtobufStatus ResolveEnumType(const std::string& url, pb::Enum* type) override {
    return known_->ResolveEnumType(UrlOf(url), type);
  }

  std::unique_ptr<pb::Message> New(const pb::Descriptor& type) {
    return std::unique_ptr<pb::Message>(factory_.GetPrototype(&type)->New());
  }

 private:
  const std::unique_ptr<pb::util::TypeResolver> known_;
  pb::DynamicMessageFactory factory_;
  bool warned_ = false;
};

JsonCodec::JsonCodec(const pb::Descriptor& type)
    : type_(type), types_(std::make_unique<Types>(*type.file()->pool())) {}

JsonCodec::~JsonCodec() = default;

absl::StatusOr<DynamicStub::Opaque> JsonCodec::Parse(const std::string& json) {
  std::string bytes;
  const ProtobufStatus converted =
      pb::util::JsonToBinaryString(types_.get(), UrlOf(type_.full_name()), json, &bytes);
  if (!converted.ok()) return absl::InvalidArgumentError(Reason(converted));
  DynamicStub::Opaque message;
  if (!message.ParseFromString(bytes)) return absl::InvalidArgumentError("it is nested too deeply");
  return message;
}

absl::Status JsonCodec::Print(const pb::Message& message, Layout layout) {
  // The printer does not validate its input, so the bytes are parsed first.
  const std::unique_ptr<pb::Message> typed = types_->New(type_);
  if (!typed->ParsePartialFromString(message.SerializeAsString())) {
    return absl::DataLossError("the reply is not a valid " + std::string(type_.full_name()) +
                               "; one cause is a string field that does not hold UTF-8");
  }
  pb::util::JsonPrintOptions options;
  options.add_whitespace = layout == Layout::kIndented;
  options.*kPrintDefaults = true;
  std::string json;
  const ProtobufStatus converted = pb::util::BinaryToJsonString(
      types_.get(), UrlOf(type_.full_name()), SerializeInOrder(*typed), &json, options);
  if (!converted.ok()) {
    return absl::DataLossError("the reply cannot be shown as JSON: " + Reason(converted));
  }
  if (!json.ends_with('\n')) json += '\n';
  return command::Print(EscapeControlCharacters(json));
}

}  // namespace darpc::command
