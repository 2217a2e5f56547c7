#include <memory>
#include <vector>

#include "bench/grpc/peer.h"
#include "echo.grpc.pb.h"

namespace darpc::bench {
namespace {

class GrpcClients final : public WorkClients {
 public:
  absl::Status Connect(const std::string& address) {
    const std::shared_ptr<grpc::Channel> channel = MinimalStackChannel(address, /*deadlines=*/true);
    if (!channel->WaitForConnected(std::chrono::system_clock::now() + std::chrono::seconds(5))) {
      return absl::UnavailableError("cannot connect to " + address);
    }
    stubs_.push_back(Echo::NewStub(channel));
    return absl::OkStatus();
  }

  void Start(const Call& call) override {
    auto* const pending = new Pending{call};  // `Poll` takes it back from the queue.
    if (call.timeout)
      pending->context.set_deadline(std::chrono::system_clock::now() + *call.timeout);
    Order order;
    order.set_number(call.work.count());
    pending->reader = stubs_[call.client]->AsyncWork(&pending->context, order, &queue_);
    pending->reader->Finish(&pending->reply, &pending->status, pending);
  }

  void Poll(absl::FunctionRef<void(const Call&, const absl::Status&)> done) override {
    for (Event event; queue_.AsyncNext(&event.tag, &event.ok, gpr_time_0(GPR_CLOCK_MONOTONIC)) ==
                      grpc::CompletionQueue::GOT_EVENT;) {
      const std::unique_ptr<Pending> pending(static_cast<Pending*>(event.tag));
      done(pending->call, {static_cast<absl::StatusCode>(pending->status.error_code()),
                           pending->status.error_message()});
    }
  }

 private:
  struct Pending {
    Call call;
    grpc::ClientContext context{};
    std::unique_ptr<grpc::ClientAsyncResponseReader<Order>> reader = {};
    Order reply = {};
    grpc::Status status = {};
  };

  grpc::CompletionQueue queue_;
  std::vector<std::unique_ptr<Echo::Stub>> stubs_;
};

}  // namespace

absl::Status WithGrpcWorkClients(const std::string& address, int count,
                                 absl::FunctionRef<void(WorkClients&)> load) {
  GrpcClients clients;
  for (int i = 0; i < count; ++i) {
    if (absl::Status status = clients.Connect(address); !status.ok()) return status;
  }
  load(clients);
  return absl::OkStatus();
}

}  // namespace darpc::bench
