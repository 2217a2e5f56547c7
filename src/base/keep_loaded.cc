#include "darpc/internal/keep_loaded.h"

#include <dlfcn.h>
#include <link.h>

namespace darpc::internal {

bool KeepLoaded(const bool* variable) {
  Dl_info symbol = {};
  link_map* object = nullptr;
  if (dladdr1(variable, &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0)
    return false;
  const bool is_main_program = object->l_name[0] == '\0';
  return is_main_program ||
         dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) != nullptr;
}

}  // namespace darpc::internal
