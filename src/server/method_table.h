#pragma once

#include <cstddef>
#include <map>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "darpc/service.h"

namespace darpc::internal {

struct BoundMethod {
  Service* service;
  const Handler* handler;
  size_t index;  // It numbers the methods of the whole table from zero.

  std::string_view name() const { return handler->method->name; }
};

// Finds a server's methods by id. The ReactorGroup owns it, and any thread may read it.
class MethodTable {
 public:
  static absl::StatusOr<MethodTable> Build(const std::vector<Service*>& services);

  size_t size() const { return methods_.size(); }
  const std::map<std::string_view, const Service*>& services() const { return services_; }
  std::vector<const BoundMethod*> SortedByName() const;

  const BoundMethod* Find(MethodId id) const {
    const auto found = methods_.find(id);
    return found != methods_.end() ? &found->second : nullptr;
  }

 private:
  // The ids are hashes already.
  struct IdentityHash {
    size_t operator()(MethodId id) const { return static_cast<size_t>(id); }
  };

  absl::flat_hash_map<MethodId, BoundMethod, IdentityHash> methods_;
  std::map<std::string_view, const Service*> services_;
};

}  // namespace darpc::internal
