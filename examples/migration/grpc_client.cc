// Usage: grpc-client HOST:PORT NAME

#include <grpcpp/grpcpp.h>

#include <chrono>
#include <iostream>

#include "greeter.grpc.pb.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  hello::Greeter::Stub stub(grpc::CreateChannel(argv[1], grpc::InsecureChannelCredentials()));
  hello::GreetRequest request;
  request.set_name(argv[2]);
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(5));
  hello::GreetReply reply;
  const grpc::Status status = stub.Greet(&context, request, &reply);
  if (!status.ok()) {
    std::cerr << status.error_message() << '\n';
    return 1;
  }
  std::cout << reply.text() << '\n';
}
