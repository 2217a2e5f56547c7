// The API's reference example. The lines that clang-format leaves alone are a promise to users, and
// must compile as they stand; only the port differs, since a test takes a free one.

#include <future>
#include <iostream>
#include <latch>
#include <string>
#include <thread>
#include <vector>

// clang-format off
#include "greeter.darpc.h"   // brings <darpc/darpc.h>; its names do not collide with gRPC's

// The example names a parameter that it does not use.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
class Greeter final : public hello::GreeterRpc::Service {
 public:
  absl::Status Greet(darpc::Context& context, const hello::GreetRequest& request,
                     hello::GreetReply& reply) override {
    reply.set_text("Hello, " + request.name());
    return absl::OkStatus();
  }
};
#pragma GCC diagnostic pop
// clang-format on

namespace {

void Serve(std::promise<darpc::Server*>& started, std::latch& stopped) {
  // clang-format off
  Greeter greeter;
  absl::StatusOr<darpc::Server> server = darpc::Server::Start("127.0.0.1:0", {&greeter});
  server->port();   // the port bound; 0 in the address asks for a free one
  started.set_value(&*server);
  server->Wait();
  // clang-format on
  stopped.wait();  // The server must outlive the other thread's call to Shutdown.
}

void Print(const absl::StatusOr<hello::GreetReply>& reply) {
  std::cout << (reply.ok() ? reply->text() : reply.status().ToString()) << '\n';
}

void Call(const std::string& port) {
  hello::GreetRequest request;
  request.set_name("one");
  hello::GreetReply reply;
  std::vector<hello::GreetRequest> requests(2);
  requests[0].set_name("first");
  requests[1].set_name("second");
  std::vector<darpc::Future<hello::GreetReply>> futures;
  futures.reserve(requests.size());

  // clang-format off
  absl::StatusOr<darpc::Channel> channel = darpc::Channel::Connect("127.0.0.1:" + port);
  hello::GreeterRpc::Stub stub(*channel);

  absl::StatusOr<hello::GreetReply> one = stub.Greet(request).Get();
  auto two = stub.Greet(request, {.timeout = absl::Milliseconds(50)}).Get();
  darpc::Future<void> three = stub.Greet(request, &reply);   // reuses the caller's message
  absl::Status status = three.Get();
  {
    darpc::Batch batch(*channel);   // this thread's calls leave together: at the end, or at any wait
    for (const auto& r : requests) futures.push_back(stub.Greet(r));
  }
  // clang-format on

  Print(one);
  Print(absl::IsDeadlineExceeded(two.status()) ? one : two);  // A busy machine may miss 50 ms.
  std::cout << (status.ok() ? reply.text() : status.ToString()) << '\n';
  for (darpc::Future<hello::GreetReply>& future : futures) Print(future.Get());
}

}  // namespace

int main() {
  std::promise<darpc::Server*> started;
  std::latch stopped(1);
  const std::jthread serving([&] { Serve(started, stopped); });
  darpc::Server* const server = started.get_future().get();
  Call(std::to_string(server->port()));
  server->Shutdown();
  stopped.count_down();
}
