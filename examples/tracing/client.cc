// Usage: tracing-client ADDRESS TRACEPARENT

#include <iostream>

#include "relay.darpc.h"

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: tracing-client ADDRESS TRACEPARENT\n";
    return 2;
  }
  const absl::StatusOr<darpc::Channel> channel = darpc::Channel::Connect(argv[1]);
  const darpc::Metadata metadata = {{"traceparent", argv[2]}};
  const absl::StatusOr<tracing::Hops> hops =
      channel.ok() ? tracing::RelayRpc::Stub(*channel).Pass({}, {.metadata = &metadata}).Get()
                   : channel.status();
  if (!hops.ok()) {
    std::cerr << hops.status() << '\n';
    return 1;
  }
  std::cout << hops->count() << " hops\n";
}
