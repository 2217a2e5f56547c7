#include "tools/darpc/browse.h"

#include <algorithm>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "src/program/printable.h"
#include "tools/darpc/output.h"
#include "tools/darpc/schema.h"

namespace darpc::command {
namespace {

absl::Status PrintLines(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) absl::StrAppend(&text, program::Printable(line), "\n");
  return Print(text);
}

// Builds the .proto text of a symbol and of the types that it uses, nearest first.
class Description {
 public:
  explicit Description(Schema::Symbol root) : symbols_({root}) {
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
    for (size_t i = 0; i < symbols_.size(); ++i) {
      std::visit([this](const auto* symbol) { AddTypesOf(*symbol); }, Schema::Symbol(symbols_[i]));
    }
  }

  std::vector<std::string> Lines() const {
    std::string text;
    for (const Schema::Symbol& each : symbols_) {
      const auto append = [&text](const auto* symbol) {
        absl::StrAppend(&text, text.empty() ? "" : "\n", "// ", symbol->full_name(), "\n",
                        symbol->DebugString());
      };
      std::visit(append, each);
    }
    text.pop_back();
    return absl::StrSplit(text, '\n');
  }

 private:
  void AddTypesOf(const pb::ServiceDescriptor& service) {
    for (int i = 0; i < service.method_count(); ++i) AddTypesOf(*service.method(i));
  }

  void AddTypesOf(const pb::MethodDescriptor& method) {
    Add(method.input_type());
    Add(method.output_type());
  }

  void AddTypesOf(const pb::Descriptor& message) {
    for (int i = 0; i < message.field_count(); ++i) {
      Add(message.field(i)->message_type());
      Add(message.field(i)->enum_type());
    }
    for (int i = 0; i < message.nested_type_count(); ++i) AddTypesOf(*message.nested_type(i));
  }

  void AddTypesOf(const pb::EnumDescriptor& /*enumeration*/) {}

  // Well-known types are left out: their JSON looks nothing like their fields.
  template <typename Type>
  void Add(const Type* type) {
    if (type == nullptr || type->file()->package() == "google.protobuf" || Shows(type)) return;
    symbols_.emplace_back(type);
  }

  // A message's text includes its nested types.
  template <typename Type>
  bool Shows(const Type* type) const {
    return type != nullptr && (std::ranges::count(symbols_, Schema::Symbol(type)) > 0 ||
                               Shows(type->containing_type()));
  }

  std::vector<Schema::Symbol> symbols_;
};

}  // namespace

absl::Status List(const Target& target, const std::string& service) {
  const absl::StatusOr<Session> session = Session::Open(target);
  if (!session.ok()) return session.status();
  if (service.empty()) {
    const absl::StatusOr<std::vector<std::string>> services = FetchServiceNames(*session);
    return services.ok() ? PrintLines(*services) : services.status();
  }

  const absl::StatusOr<Schema> schema = Schema::Fetch(*session);
  if (!schema.ok()) return schema.status();
  const absl::StatusOr<const pb::ServiceDescriptor*> found = schema->FindService(service);
  if (!found.ok()) return found.status();
  std::vector<std::string> methods;
  methods.reserve((*found)->method_count());
  for (int i = 0; i < (*found)->method_count(); ++i)
    methods.push_back(PathOf(*(*found)->method(i)));
  return PrintLines(methods);
}

absl::Status Describe(const Target& target, const std::string& name) {
  const absl::StatusOr<Session> session = Session::Open(target);
  if (!session.ok()) return session.status();
  const absl::StatusOr<Schema> schema = Schema::Fetch(*session);
  if (!schema.ok()) return schema.status();
  const absl::StatusOr<Schema::Symbol> symbol = schema->FindSymbol(name);
  if (!symbol.ok()) return symbol.status();
  return PrintLines(Description(*symbol).Lines());
}

}  // namespace darpc::command
