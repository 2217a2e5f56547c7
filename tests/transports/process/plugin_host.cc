// Loads, uses and unloads a plugin that links darpc, many times. This program does not link darpc.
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
    // The library's threads run meanwhile.
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}
