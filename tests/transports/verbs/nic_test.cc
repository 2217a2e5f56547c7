#include "tests/transports/verbs/nic_test.h"

namespace darpc::test {
namespace {

std::string FillerOf(size_t number, size_t size) {
  std::string filler(size, static_cast<char>(number));
  return filler;
}

}  // namespace

NicTest::NicTest() {
  server_options_.probe_interval = channel_options_.liveness_timeout = kOutOfReach;
  server_options_.hooks.open = [this](Connection& connection) {
    opened_.Add(connection.queue_pair_number().value_or(0));
  };
  server_options_.hooks.close = [this](Connection&, const absl::Status& why) { closed_.Add(why); };
}

void NicTest::UseSmallSlots() {
  server_options_.link.slot_size = channel_options_.link.slot_size = kSmallSlot;
}

void NicTest::ServeOn(std::string_view host) {
  server_ = Must(Server::Start("rdma://" + std::string(host) + ":0", {&service_}, server_options_));
}

absl::StatusOr<Channel> NicTest::ConnectTo(std::string_view host) const {
  constexpr uint16_t kUnservedPort = 9060;
  const Peer peer = {std::string(host), server_ ? server_->port() : kUnservedPort};
  return Channel::Connect("rdma://" + peer.ToString(), channel_options_);
}

QueuePairs NicTest::Newest() {
  const std::vector<uint32_t> numbers = simnic::LiveQpNumbers();
  return {.client = numbers.at(numbers.size() - 2), .server = numbers.back()};
}

uint64_t NicTest::PostedReceives() {
  const simnic::Counters counters = simnic::GetCounters();
  return counters.receives - counters.sends;
}

bool NicTest::AwaitSends(uint64_t total) {
  return Eventually([total] { return simnic::GetCounters().sends >= total; });
}

std::vector<Future<Note>> NicTest::Flood(const Channel& channel, int count, size_t size) {
  const ProbeRpc::Stub stub(channel);
  const Batch batch(channel);
  std::vector<Future<Note>> calls;
  calls.reserve(count);
  for (int i = 0; i < count; ++i) calls.push_back(stub.Echo(Numbered(i, FillerOf(i, size))));
  return calls;
}

testing::AssertionResult NicTest::AllEcho(std::vector<Future<Note>> flood, size_t size) {
  for (size_t i = 0; i < flood.size(); ++i) {
    const absl::StatusOr<Note> reply = Outcome(flood[i]);
    if (!reply.ok()) return IsOk(reply) << " for call " << i;
    if (reply->number() != i || reply->data() != FillerOf(i, size)) {
      return testing::AssertionFailure() << "call " << i << " got another's reply";
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult NicTest::Pulls(const Channel& channel, const Buffer& buffer, Memory into) {
  const Attachment attachment = {buffer};
  Future<Note> call = ProbeRpc::Stub(channel).Hold({}, {.attachments = {&attachment, 1}});
  HeldCall held = service_.TakeHeld();
  const Buffer local = Blank(buffer.size(), into);
  const absl::Status status = held.context->attachments()[0].Read(0, local).Get();
  held.Answer();
  EXPECT_TRUE(IsOk(call.Get()));
  return status.ok() ? testing::AssertionResult(local.text() == buffer.text()) : IsOk(status);
}

absl::StatusOr<Note> NicTest::Outcome(Future<Note>& call) {
  if (!call.WaitFor(kWaitLimit)) return absl::UnknownError("the call never completed");
  return call.Get();
}

}  // namespace darpc::test
