#include "src/server/method_table.h"

#include "src/base/text.h"

namespace darpc::internal {

absl::StatusOr<MethodTable> MethodTable::Build(const std::vector<Service*>& services) {
  MethodTable table;
  for (Service* service : services) {
    if (service == nullptr) return absl::InvalidArgumentError("a service is a null pointer");
    for (const Handler& handler : HandlersOf(*service)) {
      const BoundMethod method = {service, &handler, table.size()};
      const auto [entry, added] = table.methods_.emplace(handler.method->id, method);
      if (added) continue;
      if (entry->second.name() == method.name()) {
        return absl::InvalidArgumentError(Cat("the service ", NameOf(*service), " is given twice"));
      }
      return absl::InvalidArgumentError(Cat("the names ", entry->second.name(), " and ",
                                            method.name(), " have the same hash; rename one"));
    }
  }
  return table;
}

absl::Status Unimplemented(const Method& method) {
  return absl::UnimplementedError(Cat(method.name, ": the service does not implement this method"));
}

}  // namespace darpc::internal
