#include "src/server/method_table.h"

#include <algorithm>

#include "src/base/text.h"

namespace darpc::internal {

absl::StatusOr<MethodTable> MethodTable::Build(const std::vector<Service*>& services) {
  MethodTable table;
  for (Service* service : services) {
    if (service == nullptr) return absl::InvalidArgumentError("a service is a null pointer");
    if (!table.services_.emplace(PrivateAccess::DefinitionOf(*service).name, service).second) {
      return absl::InvalidArgumentError(
          Cat("the service ", PrivateAccess::DefinitionOf(*service).name, " is given twice"));
    }
    for (const Handler& handler : PrivateAccess::DefinitionOf(*service).handlers) {
      const BoundMethod method = {service, &handler, table.size()};
      const auto [entry, added] = table.methods_.emplace(handler.method->id, method);
      if (added) continue;
      return absl::InvalidArgumentError(Cat("the names ", entry->second.name(), " and ",
                                            method.name(), " have the same hash; rename one"));
    }
  }
  return table;
}

std::vector<const BoundMethod*> MethodTable::SortedByName() const {
  std::vector<const BoundMethod*> sorted;
  sorted.reserve(size());
  for (const auto& [id, method] : methods_) sorted.push_back(&method);
  std::ranges::sort(sorted, {}, &BoundMethod::name);
  return sorted;
}

absl::Status Unimplemented(const Method& method) {
  return absl::UnimplementedError(Cat(method.name, ": the service does not implement this method"));
}

}  // namespace darpc::internal
