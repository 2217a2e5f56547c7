// Usage: hello-client [ADDRESS [NAME]]

#include <iostream>

#include "greeter.darpc.h"

int main(int argc, char** argv) {
  absl::StatusOr<darpc::Channel> channel =
      darpc::Channel::Connect(argc > 1 ? argv[1] : "127.0.0.1:9060");
  if (!channel.ok()) {
    std::cerr << channel.status() << '\n';
    return 1;
  }
  hello::GreeterRpc::Stub stub(*channel);
  hello::GreetRequest request;
  request.set_name(argc > 2 ? argv[2] : "world");
  absl::StatusOr<hello::GreetReply> reply =
      stub.Greet(request, {.timeout = absl::Seconds(5)}).Get();
  if (!reply.ok()) {
    std::cerr << reply.status() << '\n';
    return 1;
  }
  std::cout << reply->text() << '\n';
}
