#include "tools/darpc/schema.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/any.pb.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/duration.pb.h"
#include "google/protobuf/empty.pb.h"
#include "google/protobuf/field_mask.pb.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/timestamp.pb.h"
#include "google/protobuf/wrappers.pb.h"
#include "src/program/printable.h"
#include "tools/darpc/suggestion.h"

namespace darpc::command {
namespace {

class FirstBuildError final : public pb::DescriptorPool::ErrorCollector {
 public:
#if GOOGLE_PROTOBUF_VERSION < 4022000
  void AddError(const std::string& file, const std::string& element, const pb::Message* /*proto*/,
                ErrorLocation /*location*/, const std::string& message) override {
#else
  void RecordError(absl::string_view file, absl::string_view element, const pb::Message* /*proto*/,
                   ErrorLocation /*location*/, absl::string_view message) override {
#endif
    if (text.empty()) text = absl::StrCat(file, ": ", element, ": ", message);
  }

  std::string text;
};

std::string DefaultJsonName(const std::string& field) {
  std::string name;
  for (char previous = ' '; const char c : field) {
    if (c != '_') name += previous == '_' ? absl::ascii_toupper(c) : c;
    previous = c;
  }
  return name;
}

// protoc fills in every field's JSON name, and .proto text would show each as an option.
void DropDefaultJsonNames(pb::RepeatedPtrField<pb::DescriptorProto>& messages) {
  for (pb::DescriptorProto& message : messages) {
    for (pb::FieldDescriptorProto& field : *message.mutable_field()) {
      if (field.json_name() == DefaultJsonName(field.name())) field.clear_json_name();
    }
    DropDefaultJsonNames(*message.mutable_nested_type());
  }
}

// Descriptors write ".package.Type", and gRPC "/package.Service/Method".
std::string StripLeadingSeparator(const std::string& name) {
  return name.starts_with('.') || name.starts_with('/') ? name.substr(1) : name;
}

absl::Status UnknownNameError(const std::string& owner, const char* kind, const std::string& name,
                              const std::vector<std::string>& names) {
  return absl::InvalidArgumentError(
      absl::StrCat(owner, " has no ", kind, " ", program::Quoted(name), Suggestion(name, names)));
}

}  // namespace

absl::StatusOr<Schema> Schema::Fetch(const Session& session) {
  absl::StatusOr<std::vector<std::string>> services = FetchServiceNames(session);
  if (!services.ok()) return services.status();

  // The files of all services are fetched, because an Any may hold a type that only another service
  // imports.
  Schema schema;
  for (const std::string& service : *services) {
    absl::Status added = schema.AddService(session, service);
    if (added.ok()) {
      schema.services_.push_back(service);
    } else if (session.is_grpc()) {
      schema.undescribed_[service] = added;  // gRPC servers often list more than they describe.
    } else {
      return added;
    }
  }
  schema.AddWellKnownTypes();
  return schema;
}

absl::Status Schema::AddService(const Session& session, const std::string& service) {
  absl::StatusOr<pb::FileDescriptorSet> files = FetchFiles(session, service);
  if (!files.ok()) return files.status();
  for (pb::FileDescriptorProto& file : *files->mutable_file()) {
    DropDefaultJsonNames(*file.mutable_message_type());
    if (absl::Status added = AddFile(file); !added.ok()) return added;
  }
  if (pool_->FindServiceByName(service) != nullptr) return absl::OkStatus();
  return absl::DataLossError("the server's description of " + service + " lacks that service");
}

absl::Status Schema::AddFile(const pb::FileDescriptorProto& file) {
  if (pool_->FindFileByName(file.name()) != nullptr) return absl::OkStatus();
  FirstBuildError error;
  const pb::FileDescriptor* const built = pool_->BuildFileCollectingErrors(file, &error);
  if (built == nullptr) {
    return absl::DataLossError("the server describes an invalid file: " + error.text);
  }
  for (int i = 0; i < built->message_type_count(); ++i) Index(*built->message_type(i));
  for (int i = 0; i < built->enum_type_count(); ++i) {
    enums_.emplace_back(built->enum_type(i)->full_name());
  }
  return absl::OkStatus();
}

// An Any may hold these types without any file importing them.
void Schema::AddWellKnownTypes() {
  for (const pb::Descriptor* const type :
       {pb::Any::descriptor(), pb::Duration::descriptor(), pb::Empty::descriptor(),
        pb::FieldMask::descriptor(), pb::Struct::descriptor(), pb::Timestamp::descriptor(),
        pb::StringValue::descriptor()}) {
    pb::FileDescriptorProto file;
    type->file()->CopyTo(&file);
    AddFile(file).IgnoreError();  // The server has the same types under another file's name.
  }
}

void Schema::Index(const pb::Descriptor& message) {
  if (message.options().map_entry()) return;
  messages_.emplace_back(message.full_name());
  for (int i = 0; i < message.nested_type_count(); ++i) Index(*message.nested_type(i));
  for (int i = 0; i < message.enum_type_count(); ++i) {
    enums_.emplace_back(message.enum_type(i)->full_name());
  }
}

absl::StatusOr<const pb::ServiceDescriptor*> Schema::FindService(const std::string& name) const {
  const std::string service = StripLeadingSeparator(name);
  if (const auto found = undescribed_.find(service); found != undescribed_.end())
    return found->second;
  if (std::ranges::find(services_, service) == services_.end()) {
    return UnknownNameError("the server", "service", service, services_);
  }
  return pool_->FindServiceByName(service);
}

absl::StatusOr<const pb::MethodDescriptor*> Schema::FindMethod(const std::string& name) const {
  const std::string path = StripLeadingSeparator(name);
  const bool service_alone = FindService(path).ok();
  const size_t separator = service_alone ? path.size() : path.find_last_of("/.");
  if (separator == std::string::npos) {
    std::vector<std::string> paths;
    for (const std::string& each : services_) {
      const pb::ServiceDescriptor& service = *pool_->FindServiceByName(each);
      for (int i = 0; i < service.method_count(); ++i) paths.push_back(PathOf(*service.method(i)));
    }
    return UnknownNameError("the server", "method", path, paths);
  }

  const auto service = FindService(path.substr(0, separator));
  if (!service.ok()) return service.status();
  const std::string wanted = service_alone ? "" : path.substr(separator + 1);
  if (const pb::MethodDescriptor* const found = (*service)->FindMethodByName(wanted)) return found;

  std::vector<std::string> methods;
  methods.reserve((*service)->method_count());
  for (int i = 0; i < (*service)->method_count(); ++i) {
    methods.emplace_back((*service)->method(i)->name());
  }
  if (wanted.empty()) {
    return absl::InvalidArgumentError(absl::StrCat("name a method, as in ", (*service)->full_name(),
                                                   "/METHOD", Suggestion(wanted, methods)));
  }
  return UnknownNameError(std::string((*service)->full_name()), "method", wanted, methods);
}

absl::StatusOr<const pb::Descriptor*> Schema::FindMessage(const std::string& name) const {
  if (const pb::Descriptor* const message = pool_->FindMessageTypeByName(name)) return message;
  return UnknownNameError("the server", "message", name, messages_);
}

absl::StatusOr<Schema::Symbol> Schema::FindSymbol(const std::string& name) const {
  const std::string symbol = StripLeadingSeparator(name);
  if (const auto service = FindService(symbol); service.ok()) return Symbol(*service);
  if (const auto* const message = pool_->FindMessageTypeByName(symbol)) return Symbol(message);
  if (const auto* const enumeration = pool_->FindEnumTypeByName(symbol)) return Symbol(enumeration);

  const auto method = FindMethod(symbol);
  if (method.ok()) return Symbol(*method);
  const bool within_service = FindService(symbol.substr(0, symbol.rfind('.'))).ok();
  if (within_service || symbol.find('/') != std::string::npos) return method.status();

  std::vector<std::string> names = services_;
  names.insert(names.end(), messages_.begin(), messages_.end());
  names.insert(names.end(), enums_.begin(), enums_.end());
  return UnknownNameError("the server", "service, message or enum", symbol, names);
}

std::string PathOf(const pb::MethodDescriptor& method) {
  return absl::StrCat(method.service()->full_name(), "/", method.name());
}

}  // namespace darpc::command
