#include "bench/bulk.h"

#include <algorithm>
#include <vector>

#include "bench/echo_service.h"

namespace darpc::bench {
namespace {

struct Carrier {
  Attachment attachment;
  Order order;
  Clock::time_point sent;
  Future<Order> outcome;
};

void Run(const EchoRpc::Stub& stub, std::vector<Carrier>& carriers, Clock::duration duration,
         Report& report) {
  report.calls = 0;
  report.latency = {};
  const auto send = [&](Carrier& carrier, Clock::time_point now) {
    carrier.order.set_number(carrier.order.number() + carriers.size());
    if (carrier.attachment.access == Access::kRead)
      Stamp(carrier.attachment.buffer, carrier.order.number());
    carrier.sent = now;
    carrier.outcome = stub.Move(carrier.order, {.attachments = {&carrier.attachment, 1}});
  };
  const Clock::time_point start = Clock::now();
  for (Carrier& carrier : carriers) send(carrier, start);
  for (size_t next = 0; carriers[next].outcome.valid(); next = (next + 1) % carriers.size()) {
    Carrier& carrier = carriers[next];
    absl::Status status = carrier.outcome.Get().status();
    if (status.ok() && !HasStamp(carrier.attachment.buffer, carrier.order.number())) {
      status = absl::DataLossError("the attachment is not the one that was asked for");
    }
    ++(status.ok() ? report.calls : report.errors);
    report.first_error.Update(status);
    const Clock::time_point now = Clock::now();
    report.latency.Add(now - carrier.sent);
    report.elapsed = now - start;
    if (report.elapsed < duration && report.errors == 0) send(carrier, now);
  }
}

}  // namespace

absl::Status RunBulk(const Channel& channel, const Load& load, Access access, Report& report) {
  std::vector<Carrier> carriers(load.depth);
  for (size_t i = 0; i < carriers.size(); ++i) {
    const absl::StatusOr<Buffer> buffer = Buffer::Allocate(load.size);
    if (!buffer.ok()) return buffer.status();
    std::ranges::fill(buffer->mutable_bytes(), std::byte{'x'});  // Or all would be one zero page.
    carriers[i].attachment = {*buffer, access};
    carriers[i].order.set_number(i);
  }
  const EchoRpc::Stub stub(channel);
  Run(stub, carriers, load.warm_up(), report);
  if (report.errors == 0) Run(stub, carriers, load.duration(), report);
  return absl::OkStatus();
}

}  // namespace darpc::bench
