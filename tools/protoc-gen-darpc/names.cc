#include "tools/protoc-gen-darpc/names.h"

#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "google/protobuf/compiler/cpp/names.h"
#include "google/protobuf/descriptor.pb.h"

namespace darpc::codegen {
namespace {

namespace pb = ::google::protobuf;

constexpr absl::string_view kKeywords =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t "
    "char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr "
    "constinit continue decltype default delete do double dynamic_cast else enum explicit export "
    "extern false float for friend goto if inline int long mutable namespace new noexcept not "
    "not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires "
    "return short signed sizeof static static_assert static_cast struct switch template this "
    "thread_local throw true try typedef typeid typename typeof union unsigned using virtual void "
    "volatile wchar_t while xor xor_eq";

// These names are macros in so many programs that a caller could hardly use them.
constexpr absl::string_view kCommonMacros =
    "EOF FALSE NDEBUG NULL TRUE alloca assert defined errno linux major makedev minor offsetof "
    "setjmp stderr stdin stdout unix";

bool IsAmong(absl::string_view words, absl::string_view name) {
  for (const absl::string_view word : absl::StrSplit(words, ' ')) {
    if (word == name) return true;
  }
  return false;
}

// "a::new_::B" for "a::new::B". Where protoc leaves a keyword in a namespace, DarpcRunProtoc.cmake
// makes the same change to its code.
std::string EscapeKeywords(const std::string& qualified_name) {
  std::vector<std::string> parts = absl::StrSplit(qualified_name, "::");
  for (std::string& part : parts) {
    if (IsAmong(kKeywords, part)) part += '_';
  }
  return absl::StrJoin(parts, "::");
}

std::string TypeName(const pb::Descriptor& message) {
  return EscapeKeywords(pb::compiler::cpp::QualifiedClassName(&message));
}

// `delete` becomes `delete_`, so `delete_` has to become `delete__`. It does so whether or not
// `delete` exists: adding a method must never change which one an existing call reaches.
std::string FunctionName(const pb::MethodDescriptor& method) {
  const absl::string_view name = method.name();
  const absl::string_view word = name.substr(0, name.find_last_not_of('_') + 1);
  const bool reserved =
      IsAmong(kKeywords, word) || IsAmong(kCommonMacros, word) || absl::StartsWith(word, "__");
  return absl::StrCat(name, reserved ? "_" : "");
}

// The names that are taken in one C++ scope.
class Scope {
 public:
  void Add(std::string name) { taken_.insert(std::move(name)); }

  // Takes `name`, with as many underscores after it as make it unique.
  std::string Claim(std::string name) {
    while (!taken_.insert(name).second) name += '_';
    return name;
  }

 private:
  std::set<std::string> taken_;
};

// protoc moves nested types out into the namespace, as Outer_Inner.
void AddMessage(const pb::Descriptor& message, Scope& scope) {
  scope.Add(pb::compiler::cpp::ClassName(&message));
  for (int i = 0; i < message.enum_type_count(); ++i) {
    scope.Add(pb::compiler::cpp::ClassName(message.enum_type(i)));
  }
  for (int i = 0; i < message.nested_type_count(); ++i) AddMessage(*message.nested_type(i), scope);
}

// Whether this file or one that it imports makes protoc declare `name` in the file's namespace.
bool IsDeclared(const pb::FileDescriptor& file, const std::string& name) {
  const std::string symbol =
      file.package().empty() ? name : absl::StrCat(file.package(), ".", name);
  if (const pb::ServiceDescriptor* service = file.pool()->FindServiceByName(symbol)) {
    return service->file()->options().cc_generic_services();
  }
  return file.pool()->FindFileContainingSymbol(symbol) != nullptr;
}

std::string HolderName(const pb::ServiceDescriptor& service) {
  const pb::FileDescriptor& file = *service.file();
  Scope scope;
  for (int i = 0; i < file.message_type_count(); ++i) AddMessage(*file.message_type(i), scope);
  std::string name = scope.Claim(absl::StrCat(service.name(), "Rpc"));
  while (IsDeclared(file, name)) name = scope.Claim(name);
  return name;
}

}  // namespace

ServiceNames NameService(const pb::ServiceDescriptor& service) {
  ServiceNames names;
  names.holder = HolderName(service);

  // The user's names are assigned first, and the generator's own names change to avoid them.
  Scope scope;
  scope.Add(names.holder);
  for (int i = 0; i < service.method_count(); ++i) scope.Add(FunctionName(*service.method(i)));
  names.service_class = scope.Claim("Service");
  names.stub_class = scope.Claim("Stub");
  names.table_function = scope.Claim("HandlerTable");
  names.channel_member = scope.Claim("channel_");

  for (int i = 0; i < service.method_count(); ++i) {
    const pb::MethodDescriptor& method = *service.method(i);
    names.methods.push_back({
        .descriptor = &method,
        .function = FunctionName(method),
        .constant = scope.Claim(absl::StrCat("k", method.name())),
        .request = TypeName(*method.input_type()),
        .reply = TypeName(*method.output_type()),
    });
  }
  return names;
}

std::string NamespaceOf(const pb::FileDescriptor& file) {
  return EscapeKeywords(absl::StrReplaceAll(file.package(), {{".", "::"}}));
}

std::string StemOf(const pb::FileDescriptor& file) {
  return pb::compiler::cpp::StripProto(std::string(file.name()));
}

bool MayBeMacro(const std::string& name) {
  const bool camel_case = name.size() >= 2 && absl::ascii_isupper(name[0]) &&
                          absl::ascii_islower(name[1]) && !absl::StrContains(name, '_');
  return !camel_case;
}

}  // namespace darpc::codegen
