// Usage: cache-server [ADDRESS]

#include <iostream>

#include "cache.h"

int main(int argc, char** argv) {
  cache::Cache service;
  absl::StatusOr<darpc::Server> server =
      darpc::Server::Start(argc > 1 ? argv[1] : "127.0.0.1:9060", {&service}, {.threads = 2});
  if (!server.ok()) {
    std::cerr << server.status() << '\n';
    return 1;
  }
  std::cout << "listening on " << server->address() << '\n' << std::flush;
  server->Wait();
}
