#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "tools/darpc/reflection.h"
#include "tools/darpc/session.h"

namespace darpc::command {

namespace pb = ::google::protobuf;

// A server's services and types, as its reflection tells them. It owns the descriptors that it
// gives out. An unknown name is INVALID_ARGUMENT, and the error offers the nearest known name.
class Schema {
 public:
  using Symbol = std::variant<const pb::ServiceDescriptor*, const pb::MethodDescriptor*,
                              const pb::Descriptor*, const pb::EnumDescriptor*>;

  static absl::StatusOr<Schema> Fetch(const Session& session);

  absl::StatusOr<const pb::ServiceDescriptor*> FindService(const std::string& name) const;

  // `name` is "package.Service/Method" or "package.Service.Method".
  absl::StatusOr<const pb::MethodDescriptor*> FindMethod(const std::string& name) const;

  absl::StatusOr<const pb::Descriptor*> FindMessage(const std::string& name) const;
  absl::StatusOr<Symbol> FindSymbol(const std::string& name) const;

  const pb::DescriptorPool& pool() const { return *pool_; }

 private:
  Schema() = default;

  absl::Status AddFile(const pb::FileDescriptorProto& file);
  absl::Status AddService(const Session& session, const std::string& service);
  void AddWellKnownTypes();
  void Index(const pb::Descriptor& message);

  std::unique_ptr<pb::DescriptorPool> pool_ = std::make_unique<pb::DescriptorPool>();
  std::vector<std::string> services_;  // Only served services are listed; files may declare more.
  std::map<std::string, absl::Status> undescribed_;  // These are listed, but cannot be used.
  std::vector<std::string> messages_;
  std::vector<std::string> enums_;
};

// "package.Service/Method".
std::string PathOf(const pb::MethodDescriptor& method);

}  // namespace darpc::command
