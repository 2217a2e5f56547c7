#include "tools/darpc/json_check.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <set>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/util/time_util.h"
#include "src/program/printable.h"
#include "tools/darpc/suggestion.h"

namespace darpc::command {
namespace {

using Kind = JsonValue::Kind;

constexpr std::string_view kTypeMember = "@type";

Mismatch WrongShape(const JsonValue& value, absl::string_view what, const char* shape) {
  return {value.position, absl::StrCat(what, " takes ", shape)};
}

const pb::FieldDescriptor* FindField(const pb::Descriptor& type, const std::string& name) {
  if (const pb::FieldDescriptor* const field = type.FindFieldByName(name)) return field;
  for (int i = 0; i < type.field_count(); ++i) {
    if (type.field(i)->json_name() == name) return type.field(i);
  }
  return nullptr;
}

Mismatch UnknownField(const JsonValue& member, const pb::Descriptor& type) {
  // The suggestion uses the spelling that the user seems to prefer.
  const bool camel_case = std::ranges::any_of(member.name, absl::ascii_isupper);
  std::vector<std::string> names;
  names.reserve(type.field_count());
  for (int i = 0; i < type.field_count(); ++i) {
    names.emplace_back(camel_case ? type.field(i)->json_name() : type.field(i)->name());
  }
  return {member.position,
          absl::StrCat(type.full_name(), " has no field ", program::Quoted(member.name),
                       Suggestion(member.name, names))};
}

std::optional<Mismatch> CheckEnum(const JsonValue& value, const pb::EnumDescriptor& type) {
  if (value.kind != Kind::kString || type.FindValueByName(value.string) != nullptr) {
    return std::nullopt;
  }
  std::vector<std::string> names;
  names.reserve(type.value_count());
  for (int i = 0; i < type.value_count(); ++i) names.emplace_back(type.value(i)->name());
  return Mismatch{value.position,
                  absl::StrCat(type.full_name(), " has no value ", program::Quoted(value.string),
                               Suggestion(value.string, names))};
}

// Protocol Buffers takes any number but a plain integer through a double, which loses digits.
std::optional<Mismatch> CheckPrecision(const JsonValue& value, const pb::FieldDescriptor& field) {
  const bool is_signed = field.cpp_type() == pb::FieldDescriptor::CPPTYPE_INT64;
  if (!is_signed && field.cpp_type() != pb::FieldDescriptor::CPPTYPE_UINT64) return std::nullopt;

  constexpr double kFirstInexact = 0x1p53;
  double rounded = 0;
  int64_t as_signed = 0;
  uint64_t as_unsigned = 0;
  if (!absl::SimpleAtod(value.string, &rounded) || std::abs(rounded) < kFirstInexact ||
      (is_signed ? absl::SimpleAtoi(value.string, &as_signed)
                 : absl::SimpleAtoi(value.string, &as_unsigned))) {
    return std::nullopt;
  }
  return Mismatch{value.position,
                  absl::StrCat(field.full_name(), " cannot take ", value.string, " exactly; give ",
                               "digits alone, within the range of ", field.type_name())};
}

std::optional<Mismatch> CheckTimestamp(const JsonValue& value) {
  pb::Timestamp time;
  if (value.kind != Kind::kString || pb::util::TimeUtil::FromString(value.string, &time)) {
    return std::nullopt;
  }
  return Mismatch{value.position, program::Quoted(value.string) + " is not a time; write it as " +
                                      "2020-02-29T12:00:00Z or 2020-02-29T13:00:00+01:00"};
}

bool TakesNull(const pb::FieldDescriptor& field) {
  const pb::Descriptor* const message = field.message_type();
  return (message != nullptr && message->full_name() == "google.protobuf.Value") ||
         (field.enum_type() != nullptr &&
          field.enum_type()->full_name() == "google.protobuf.NullValue");
}

// Checks a singular field, or one element of a repeated field.
std::optional<Mismatch> CheckElement(const JsonValue& value, const pb::FieldDescriptor& field,
                                     const Schema& schema) {
  if (const pb::Descriptor* const type = field.message_type()) {
    return FindMismatch(value, *type, schema);
  }
  if (value.kind == Kind::kArray || value.kind == Kind::kObject) {
    return Mismatch{value.position,
                    absl::StrCat("expected one ", field.type_name(), " for ", field.full_name())};
  }
  return field.enum_type() == nullptr ? CheckPrecision(value, field)
                                      : CheckEnum(value, *field.enum_type());
}

std::optional<Mismatch> CheckField(const JsonValue& value, const pb::FieldDescriptor& field,
                                   const Schema& schema) {
  if (value.kind == Kind::kNull) return std::nullopt;
  if (!field.is_repeated()) return CheckElement(value, field, schema);
  if (value.kind != (field.is_map() ? Kind::kObject : Kind::kArray)) {
    return WrongShape(value, field.full_name(), field.is_map() ? "an object" : "an array");
  }
  const pb::FieldDescriptor& element = field.is_map() ? *field.message_type()->map_value() : field;
  for (const JsonValue& child : value.children) {
    if (child.kind == Kind::kNull && !TakesNull(element)) {
      return Mismatch{child.position, absl::StrCat(field.full_name(), " cannot hold null")};
    }
    if (auto mismatch = CheckElement(child, element, schema)) return mismatch;
  }
  return std::nullopt;
}

std::optional<Mismatch> CheckMembers(const JsonValue& object, const pb::Descriptor& type,
                                     bool in_any, const Schema& schema) {
  std::set<const pb::FieldDescriptor*> seen;
  std::set<const pb::OneofDescriptor*> chosen;
  for (const JsonValue& member : object.children) {
    if (in_any && member.name == kTypeMember) continue;
    const pb::FieldDescriptor* const field = FindField(type, member.name);
    if (field == nullptr) return UnknownField(member, type);
    if (!seen.insert(field).second) {
      return Mismatch{member.position, absl::StrCat(field->full_name(), " is given twice")};
    }
    const pb::OneofDescriptor* const oneof = field->containing_oneof();
    if (oneof != nullptr && member.kind != Kind::kNull && !chosen.insert(oneof).second) {
      return Mismatch{member.position,
                      absl::StrCat("the oneof field '", oneof->name(), "' is set already")};
    }
    if (auto mismatch = CheckField(member, *field, schema)) return mismatch;
  }
  return std::nullopt;
}

bool HasOwnJsonForm(const pb::Descriptor& type) {
  return type.well_known_type() != pb::Descriptor::WELLKNOWNTYPE_UNSPECIFIED;
}

std::optional<Mismatch> CheckAny(const JsonValue& object, const Schema& schema) {
  if (object.children.empty()) return std::nullopt;
  const auto url = std::ranges::find(object.children, kTypeMember, &JsonValue::name);
  if (url == object.children.end() || url->string.find('/') == std::string::npos) {
    return WrongShape(object, "google.protobuf.Any",
                      R"(a member "@type": "type.googleapis.com/package.Message")");
  }
  const auto type = schema.FindMessage(url->string.substr(url->string.rfind('/') + 1));
  if (!type.ok()) return Mismatch{url->position, std::string(type.status().message())};
  if (!HasOwnJsonForm(**type)) return CheckMembers(object, **type, /*in_any=*/true, schema);

  // Protocol Buffers knows a well-known type by its whole URL.
  const std::string standard = absl::StrCat("type.googleapis.com/", (*type)->full_name());
  if (url->string == standard) return std::nullopt;
  return Mismatch{url->position, "write this type as " + standard};
}

}  // namespace

std::optional<Mismatch> FindMismatch(const JsonValue& value, const pb::Descriptor& type,
                                     const Schema& schema) {
  switch (type.well_known_type()) {
    case pb::Descriptor::WELLKNOWNTYPE_UNSPECIFIED:
    case pb::Descriptor::WELLKNOWNTYPE_ANY:
      if (value.kind != Kind::kObject) return WrongShape(value, type.full_name(), "an object");
      return HasOwnJsonForm(type) ? CheckAny(value, schema)
                                  : CheckMembers(value, type, /*in_any=*/false, schema);
    case pb::Descriptor::WELLKNOWNTYPE_INT64VALUE:
    case pb::Descriptor::WELLKNOWNTYPE_UINT64VALUE:
      return type.field_count() == 1 ? CheckPrecision(value, *type.field(0)) : std::nullopt;
    case pb::Descriptor::WELLKNOWNTYPE_TIMESTAMP:
      return CheckTimestamp(value);
    default:
      return std::nullopt;
  }
}

}  // namespace darpc::command
