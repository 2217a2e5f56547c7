#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>
#include <vector>

#include "bench/grpc/peer.h"
#include "echo.grpc.pb.h"

namespace darpc::bench {
namespace {

// Makes one call after another.
struct ClientCall {
  void Send(Echo::Stub& stub, grpc::CompletionQueue& queue, uint64_t number,
            Clock::time_point now) {
    std::string& data = *request.mutable_data();
    std::memcpy(data.data(), &number, std::min(data.size(), sizeof number));
    sent = now;
    reader.reset();  // The reader lives in the context's arena.
    reader = stub.AsyncEcho(&context.emplace(), request, &queue);
    reader->Finish(&reply, &status, this);
  }

  absl::Status Outcome() const {
    if (!status.ok()) return absl::UnavailableError(status.error_message());
    if (reply.data() == request.data()) return absl::OkStatus();
    return absl::DataLossError("a reply differs from its request");
  }

  std::optional<grpc::ClientContext> context;
  std::unique_ptr<grpc::ClientAsyncResponseReader<Payload>> reader;
  Payload request;
  Payload reply;
  grpc::Status status;
  Clock::time_point sent;
};

}  // namespace

std::shared_ptr<grpc::Channel> MinimalStackChannel(const std::string& address, bool deadlines,
                                                   const Certificates& tls) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_MINIMAL_STACK, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_DEADLINE_CHECKS, deadlines ? 1 : 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return grpc::CreateCustomChannel(address,
                                   tls.empty()
                                       ? grpc::InsecureChannelCredentials()
                                       : grpc::SslCredentials({ContentOf(tls / "ca.pem"), "", ""}),
                                   arguments);
}

void RunGrpcLoad(const std::string& address, Waiting waiting, const Certificates& tls,
                 const Load& load, Report& report) {
  Echo::Stub stub(MinimalStackChannel(address, /*deadlines=*/false, tls));
  grpc::CompletionQueue queue;
  std::vector<ClientCall> calls(load.depth);
  for (ClientCall& call : calls) call.request.set_data(std::string(load.size, 'x'));
  report.transport = "grpc";
  report.size = load.size;
  report.depth = load.depth;
  uint64_t number = 0;
  for (const Clock::duration duration : {load.warm_up(), load.duration()}) {
    report.Restart();
    const Clock::time_point start = Clock::now();
    for (ClientCall& call : calls) call.Send(stub, queue, ++number, start);
    for (int in_flight = load.depth; in_flight > 0;) {
      ClientCall& call = *static_cast<ClientCall*>(NextEvent(queue, waiting).tag);
      const absl::Status outcome = call.Outcome();
      ++(outcome.ok() ? report.calls : report.errors);
      report.first_error.Update(outcome);
      const Clock::time_point now = Clock::now();
      report.latency.Add(now - call.sent);
      report.elapsed = now - start;
      if (report.elapsed < duration && report.errors == 0) {
        call.Send(stub, queue, ++number, now);
      } else {
        --in_flight;
      }
    }
  }
}

}  // namespace darpc::bench
