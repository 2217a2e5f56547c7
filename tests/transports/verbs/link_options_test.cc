// Each option has its effect on the device.

#include "src/protocol/wire.h"
#include "tests/transports/verbs/nic_test.h"

namespace darpc::test {
namespace {

// A request that takes exactly `bytes` of its slot, headers included.
Note RequestOfWireSize(size_t bytes) {
  constexpr size_t kHeaders =
      internal::SlotHeader::kSize + internal::FrameHeader::kSize + sizeof(internal::MethodId);
  Note note;
  while (kHeaders + note.ByteSizeLong() < bytes) note.mutable_data()->push_back('x');
  return note;
}

class VerbsOptions : public NicTest {};
DARPC_INSTANTIATE(VerbsOptions, Networks());

TEST_P(VerbsOptions, ClientsPathOptionsReachTheDevice) {
  channel_options_.link.retry_count = 3;
  channel_options_.link.rnr_retry_count = 2;
  channel_options_.link.traffic_class = 106;
  channel_options_.link.ack_timeout = absl::Milliseconds(1);
  ASSERT_FALSE(ConnectTo(simnic::kDevice0Address).ok());  // No server, whose values would follow.

  const simnic::Settings settings = simnic::LastSettings();
  EXPECT_EQ(settings.connect.value().retry_count, 3);
  EXPECT_EQ(settings.connect.value().rnr_retry_count, 2);
  EXPECT_EQ(settings.tos, 106);
  EXPECT_EQ(settings.ack_timeout, 8);  // 4.096 us << 8 is the first to reach 1 ms.
}

TEST_P(VerbsOptions, ServersPathOptionsAndBacklogReachTheDevice) {
  server_options_.backlog = 17;
  server_options_.link.rnr_retry_count = 5;
  server_options_.link.ack_timeout = absl::Microseconds(8);
  Start();

  const simnic::Settings settings = simnic::LastSettings();
  EXPECT_EQ(settings.backlog, 17);
  EXPECT_EQ(settings.accept.value().rnr_retry_count, 5);

  EXPECT_EQ(settings.ack_timeout, 1);
}

TEST_P(VerbsOptions, OnRoceTheClientsTrafficClassIsInForceAndTheServerSaysSo) {
  const LogCapture log;
  server_options_.link.traffic_class = 42;
  channel_options_.link.traffic_class = 106;
  Serve();
  EXPECT_EQ(simnic::LastSettings().tos, 42);  // An iWARP listener passes it on to its connections.
  const Channel channel = Must(Connect());
  const bool roce = !On(simnic::Profile::kIwarp);
  EXPECT_EQ(channel.connection().value().traffic_class, roce ? std::optional(106) : std::nullopt);
  EXPECT_EQ(log.Has("has the traffic class 106, not 42"), roce);
}

TEST_P(VerbsOptions, UnsetTrafficClassIsLeftToTheSystem) {
  Start();
  EXPECT_EQ(simnic::LastSettings().tos, std::nullopt);
}

// A receive that is smaller than its send would be a breach.
TEST_P(VerbsOptions, SmallerSlotSizeHoldsForBothSides) {
  server_options_.link.slot_size = 1024;
  Start();
  EXPECT_EQ(channel_->connection().value().slot_size, 1024);
  const size_t most = internal::SlotCapacity(1024);
  const size_t data = most - Numbered(1, std::string(most, 'x')).ByteSizeLong() + most;
  EXPECT_TRUE(AllEcho(Flood(*channel_, 20, data), data));
}

TEST_P(VerbsOptions, BusyConnectionGrowsToItsReceiveQueueDepth) {
  UseSmallSlots();
  server_options_.link.receive_queue_depth = 10;
  channel_options_.link.receive_queue_depth = 3;
  Start();
  // It grows only while it is busy, and one flood may be over before more slots are registered.
  EXPECT_TRUE(
      Eventually([this] { return AllEcho(Flood(*channel_, 200)) && PostedReceives() >= 10 + 3; }));
  EXPECT_TRUE(Eventually([] { return PostedReceives() == 10 + 3; })) << PostedReceives();
}

TEST_P(VerbsOptions, SendQueueDepthBoundsTheSendsInFlight) {
  UseSmallSlots();
  channel_options_.link.send_queue_depth = 6;
  simnic::HoldSendCompletions();
  Start();
  std::vector<Future<Note>> flood = Flood(*channel_, 50);
  ASSERT_TRUE(Eventually([this] { return service_.runs() >= 5; }));  // The greeting is the sixth.
  ASSERT_TRUE(Echoes(Must(Connect())));  // By now the server has run all that was sent.
  EXPECT_EQ(service_.runs(), 5 + 1);
  simnic::ReleaseSendCompletions();
  EXPECT_TRUE(AllEcho(std::move(flood)));
}

TEST_P(VerbsOptions, ValuesBeyondTheDeviceAreLoweredToFit) {
  for (LinkOptions* link : {&server_options_.link, &channel_options_.link}) {
    *link = {.slot_size = kSmallSlot,
             .receive_queue_depth = 4096,
             .send_queue_depth = 4096,
             .inline_size = 1024,
             .connections_per_cq = 65536};
  }
  Start();
  EXPECT_TRUE(AllEcho(Flood(*channel_, 500)));
}

TEST_P(VerbsOptions, SendsGoInlineUpToInlineSizeAndNoFurther) {
  constexpr int kInlineSize = 40;
  channel_options_.link.inline_size = kInlineSize;
  server_options_.link.inline_size = 0;
  Start();
  const auto inline_sends_for = [this](size_t bytes) {
    const uint64_t before = simnic::GetCounters().inline_sends;
    EXPECT_TRUE(IsOk(stub_->Echo(RequestOfWireSize(bytes)).Get()));
    return simnic::GetCounters().inline_sends - before;
  };
  EXPECT_EQ(inline_sends_for(kInlineSize), On(simnic::Profile::kMinimal) ? 0 : 1);
  EXPECT_EQ(inline_sends_for(kInlineSize + 1), 0);
}

TEST_P(VerbsOptions, CoreOpensAnotherCqBeyondConnectionsPerCq) {
  server_options_.link.connections_per_cq = 2;
  channel_options_.link.connections_per_cq = 1;
  Serve();
  std::vector<Channel> channels;
  while (channels.size() < 5) channels.push_back(Must(Connect()));
  for (const Channel& channel : channels) EXPECT_TRUE(Echoes(channel));
  EXPECT_EQ(simnic::GetCounters().most_qps_on_one_cq, 2);
  EXPECT_EQ(simnic::LiveResources().cqs, 3 + channels.size());
}

}  // namespace
}  // namespace darpc::test
