#include "tools/darpc/answer_details.h"

#include <cstdio>
#include <map>
#include <memory>
#include <string>

#include "absl/strings/cord.h"
#include "absl/strings/str_format.h"
#include "google/protobuf/dynamic_message.h"
#include "google/protobuf/text_format.h"
#include "src/program/printable.h"

namespace darpc::command {
namespace {

// The library keeps `MayHaveRun` and `ConnectFailureOf` in payloads whose keys start with this.
constexpr std::string_view kLibraryPrefix = "darpc/";

std::string DetailText(const std::string& url, const std::string& bytes, const Schema& schema) {
  const pb::Descriptor* const type =
      schema.pool().FindMessageTypeByName(url.substr(url.rfind('/') + 1));
  if (type == nullptr) return program::Quoted(bytes);
  pb::DynamicMessageFactory factory;
  const std::unique_ptr<pb::Message> message(factory.GetPrototype(type)->New());
  pb::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  printer.SetUseUtf8StringEscaping(true);
  std::string text;
  const bool shown =
      message->ParsePartialFromString(bytes) && printer.PrintToString(*message, &text);
  return shown ? "{ " + program::Printable(text) + "}" : program::Quoted(bytes);
}

}  // namespace

void ShowAnswerDetails(const Metadata& metadata, const absl::Status& status, const Schema& schema) {
  for (const auto [key, value] : metadata) {
    absl::FPrintF(stderr, "metadata %s: %s\n", program::Printable(key), program::Printable(value));
  }
  std::map<std::string, std::string> details;  // Abseil visits them in a random order.
  status.ForEachPayload(
      [&](absl::string_view url, const absl::Cord& bytes) { details.emplace(url, bytes); });
  for (const auto& [url, bytes] : details) {
    if (url.starts_with(kLibraryPrefix)) continue;
    absl::FPrintF(stderr, "detail %s: %s\n", program::Printable(url),
                  DetailText(url, bytes, schema));
  }
}

}  // namespace darpc::command
