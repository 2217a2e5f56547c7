// Usage: SECRET=... hooks-client ADDRESS NAME

#include <cstdlib>
#include <iostream>
#include <string>

#include "greeter.darpc.h"

namespace {

absl::Status Run(const std::string& address, const std::string& name) {
  darpc::ChannelOptions options = {.greeting = name};
  if (const char* const secret = std::getenv("SECRET")) options.key = {.secret = secret};

  // A wrong key gives UNAUTHENTICATED here. If the accept hook refuses, its status is returned.
  const absl::StatusOr<darpc::Channel> channel = darpc::Channel::Connect(address, options);
  if (!channel.ok()) return channel.status();
  const absl::StatusOr<hello::GreetReply> reply =
      hello::GreeterRpc::Stub(*channel).Greet({}, {.timeout = absl::Seconds(10)}).Get();
  if (reply.ok()) std::cout << reply->text() << '\n';
  return reply.status();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: hooks-client ADDRESS NAME\n";
    return 2;
  }
  const absl::Status status = Run(argv[1], argv[2]);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
