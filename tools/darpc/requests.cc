#include "tools/darpc/requests.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "tools/darpc/json_check.h"

namespace darpc::command {
namespace {

bool MayBeArray(const pb::Descriptor& type) {
  return type.well_known_type() == pb::Descriptor::WELLKNOWNTYPE_LISTVALUE ||
         type.well_known_type() == pb::Descriptor::WELLKNOWNTYPE_VALUE;
}

}  // namespace

Requests::Requests(Input& input, const pb::MethodDescriptor& method, const Schema& schema)
    : input_(input),
      method_(method),
      schema_(schema),
      reader_(input, /*unwrap_arrays=*/!MayBeArray(*method.input_type())),
      codec_(*method.input_type()) {}

absl::StatusOr<std::optional<Opaque>> Requests::Next() {
  const absl::StatusOr<std::optional<JsonDocument>> next = reader_.Next();
  if (!next.ok()) return next.status();
  if (!next->has_value()) return std::nullopt;

  const JsonDocument& document = **next;
  const pb::Descriptor& type = *method_.input_type();
  if (const std::optional<Mismatch> mismatch = FindMismatch(document.root, type, schema_)) {
    return reader_.ErrorAt(mismatch->position, mismatch->problem);
  }
  absl::StatusOr<Opaque> request = codec_.Parse(document.text);
  if (!request.ok()) {
    return reader_.ErrorAt(document.root.position, absl::StrCat("in this ", type.full_name(), ": ",
                                                                request.status().message()));
  }
  return *std::move(request);
}

absl::StatusOr<Opaque> Requests::Only() {
  absl::StatusOr<std::optional<Opaque>> request = Next();
  if (!request.ok()) return request.status();
  if (!request->has_value()) {
    return absl::InvalidArgumentError(input_.name() + " holds no request; an empty one is {}");
  }
  const absl::StatusOr<std::optional<JsonDocument>> second = reader_.Next();
  if (!second.ok()) return second.status();
  if (second->has_value()) {
    return reader_.ErrorAt((*second)->root.position,
                           PathOf(method_) + " takes one request, and this is a second");
  }
  return **std::move(request);
}

}  // namespace darpc::command
