// Loads a plugin that links darpc, uses it and unloads it, many times. It does not link darpc
// itself.
//
//   darpc_test_plugin_host PLUGIN

#include <dlfcn.h>

#include <chrono>
#include <cstdio>
#include <thread>

int main(int argc, char** argv) {
  for (int round = 0; round < 50; ++round) {
    void* const plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW) : nullptr;
    if (plugin == nullptr) {
      std::fprintf(stderr, "cannot load the plugin: %s\n", dlerror());
      return 2;
    }
    if (!reinterpret_cast<bool (*)()>(dlsym(plugin, "FailsToConnect"))()) return 1;
    dlclose(plugin);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));  // For the library's threads to run.
  }
}
