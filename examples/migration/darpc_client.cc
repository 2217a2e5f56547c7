// Usage: darpc-client [grpc://]HOST:PORT NAME

#include <iostream>

#include "greeter.darpc.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const absl::StatusOr<darpc::Channel> channel = darpc::Channel::Connect(argv[1]);
  hello::GreetRequest request;
  request.set_name(argv[2]);
  const absl::StatusOr<hello::GreetReply> reply =
      channel.ok()
          ? hello::GreeterRpc::Stub(*channel).Greet(request, {.timeout = absl::Seconds(5)}).Get()
          : channel.status();
  if (!reply.ok()) {
    std::cerr << reply.status().message() << '\n';
    return 1;
  }
  std::cout << reply->text() << '\n';
}
