#include "bench/bulk.h"

#include <algorithm>
#include <vector>

#include "bench/echo_service.h"

namespace darpc::bench {
namespace {

struct Lane {
  Attachment attachment;
  Order order;
  Clock::time_point sent;
  Future<Order> outcome;
};

void Run(const EchoRpc::Stub& stub, std::vector<Lane>& lanes, Clock::duration duration,
         Report& report) {
  report.calls = 0;
  report.latency = {};
  const auto send = [&](Lane& lane, Clock::time_point now) {
    lane.order.set_number(lane.order.number() + lanes.size());
    if (lane.attachment.access == Access::kRead) Stamp(lane.attachment.buffer, lane.order.number());
    lane.sent = now;
    lane.outcome = stub.Move(lane.order, {.attachments = {&lane.attachment, 1}});
  };
  const Clock::time_point start = Clock::now();
  for (Lane& lane : lanes) send(lane, start);
  for (size_t next = 0; lanes[next].outcome.valid(); next = (next + 1) % lanes.size()) {
    Lane& lane = lanes[next];
    absl::Status status = lane.outcome.Get().status();
    if (status.ok() && !HasStamp(lane.attachment.buffer, lane.order.number())) {
      status = absl::DataLossError("the attachment is not the one that was asked for");
    }
    ++(status.ok() ? report.calls : report.errors);
    report.first_error.Update(status);
    const Clock::time_point now = Clock::now();
    report.latency.Add(now - lane.sent);
    report.elapsed = now - start;
    if (report.elapsed < duration && report.errors == 0) send(lane, now);
  }
}

}  // namespace

absl::Status RunBulk(const Channel& channel, const Load& load, Access access, Report& report) {
  std::vector<Lane> lanes(load.depth);
  for (size_t i = 0; i < lanes.size(); ++i) {
    const absl::StatusOr<Buffer> buffer = Buffer::Allocate(load.size);
    if (!buffer.ok()) return buffer.status();
    std::ranges::fill(buffer->mutable_bytes(), std::byte{'x'});  // Or all would be one zero page.
    lanes[i].attachment = {*buffer, access};
    lanes[i].order.set_number(i);
  }
  const EchoRpc::Stub stub(channel);
  Run(stub, lanes, load.warm_up(), report);
  if (report.errors == 0) Run(stub, lanes, load.duration(), report);
  return absl::OkStatus();
}

}  // namespace darpc::bench
