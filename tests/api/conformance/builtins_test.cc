// Health, reflection and statistics.

#include "darpc/dynamic_stub.h"
#include "darpc/statistics.h"
#include "darpc/v1/health.darpc.h"
#include "darpc/v1/reflection.darpc.h"
#include "darpc/v1/statistics.darpc.h"
#include "gmock/gmock.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/dynamic_message.h"
#include "src/base/socket_address.h"
#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

class BuiltIn : public NetworkTest {
 protected:
  // "serving", the reason why not, or the status code.
  std::string HealthOf(const std::string& service) {
    v1::CheckHealthRequest request;
    request.set_service(service);
    const auto reply = v1::HealthRpc::Stub(*channel_).Check(request).Get();
    if (!reply.ok()) return absl::StatusCodeToString(reply.status().code());
    return reply->serving() ? "serving" : reply->reason();
  }

  v1::MethodStatistics Counted(const std::string& method) {
    const v1::ServerStatistics statistics = server_->statistics();
    for (const v1::MethodStatistics& counted : statistics.methods()) {
      if (counted.name() == "darpc.test.Probe/" + method) return counted;
    }
    ADD_FAILURE() << "no statistics of " << method;
    return {};
  }

  // Such as "3 calls: OK 2".
  std::string Summary(const std::string& method) {
    const v1::MethodStatistics counted = Counted(method);
    std::string summary = std::to_string(counted.calls()) + " calls:";
    for (const auto& outcome : counted.outcomes()) {
      summary += " " + absl::StatusCodeToString(static_cast<Code>(outcome.code())) + " " +
                 std::to_string(outcome.calls());
    }
    return summary;
  }
};
DARPC_INSTANTIATE(BuiltIn, Networks());

TEST_P(BuiltIn, HealthIsWhatTheApplicationSetsAndNoServiceIsHealthierThanItsServer) {
  server_options_.health = absl::UnavailableError("loading");
  Start();
  EXPECT_EQ(HealthOf(""), "loading");
  EXPECT_EQ(HealthOf("darpc.test.Probe"), "loading");
  server_->SetHealth(absl::OkStatus());
  EXPECT_EQ(HealthOf("darpc.test.Probe"), "serving");
  server_->SetHealth(absl::DataLossError("disk"), "darpc.test.Probe");
  EXPECT_EQ(HealthOf("darpc.test.Probe"), "disk");
  EXPECT_EQ(HealthOf(""), "serving");
  EXPECT_EQ(HealthOf("darpc.test.Other"), "NOT_FOUND");
}

TEST_P(BuiltIn, ReflectionTellsEnoughToMakeACall) {
  namespace pb = ::google::protobuf;
  Start();
  const v1::ReflectionRpc::Stub reflection(*channel_);
  EXPECT_THAT(Must(reflection.ListServices({}).Get()).services(),
              testing::ElementsAre("darpc.test.Probe", "darpc.v1.Health", "darpc.v1.Reflection",
                                   "darpc.v1.Statistics", "grpc.health.v1.Health",
                                   "grpc.reflection.v1.ServerReflection",
                                   "grpc.reflection.v1alpha.ServerReflection"));
  v1::DescribeServiceRequest request;
  EXPECT_TRUE(Is(reflection.DescribeService(request).Get(), Code::kNotFound));
  request.set_service("darpc.test.Probe");
  pb::FileDescriptorSet files;
  ASSERT_TRUE(files.ParseFromString(Must(reflection.DescribeService(request).Get()).files()));
  pb::DescriptorPool pool;
  for (const pb::FileDescriptorProto& file : files.file()) ASSERT_NE(pool.BuildFile(file), nullptr);

  const pb::MethodDescriptor& echo = *pool.FindMethodByName("darpc.test.Probe.Echo");
  pb::DynamicMessageFactory factory;
  const std::unique_ptr<pb::Message> reply(factory.GetPrototype(echo.output_type())->New());
  ASSERT_TRUE(IsOk(DynamicStub(*channel_, echo).Call(Numbered(5), reply.get()).Get()));
  EXPECT_EQ(reply->SerializeAsString(), Numbered(5).SerializeAsString());
  EXPECT_TRUE(Is(DynamicStub(*channel_, echo).StreamBoth().Finish().Get(), Code::kUnimplemented));
}

TEST_P(BuiltIn, ReflectionAndStatisticsCanBeSwitchedOff) {
  server_options_.reflection = server_options_.statistics = false;
  Start();
  EXPECT_TRUE(Is(v1::ReflectionRpc::Stub(*channel_).ListServices({}).Get(), Code::kUnimplemented));
  EXPECT_TRUE(Is(v1::StatisticsRpc::Stub(*channel_).Get({}).Get(), Code::kUnimplemented));
  EXPECT_TRUE(Echoes(*channel_));
  EXPECT_EQ(Summary("Echo"), "0 calls:");
}

TEST_P(BuiltIn, CountsAreExactOverAllCoresAndOutliveTheirConnections) {
  server_options_.threads = 2;
  Start();
  EXPECT_EQ(Pipeline(*channel_, 1000, 64), 1000);
  EXPECT_EQ(Pipeline(Must(Connect()), 500, 64), 500);
  EXPECT_FALSE(stub_->Missing({}).Get().ok());
  EXPECT_FALSE(OtherRpc::Stub(*channel_).Next({}).Get().ok());
  EXPECT_EQ(Summary("Echo"), "1500 calls: OK 1500");
  EXPECT_EQ(Summary("Missing"), "1 calls: UNIMPLEMENTED 1");

  ASSERT_TRUE(Eventually([&] { return server_->statistics().connections_size() == 1; }));
  const v1::ServerStatistics all = Must(v1::StatisticsRpc::Stub(*channel_).Get({}).Get());
  EXPECT_EQ(all.unknown_method_calls(), 1);
  ASSERT_EQ(all.cores_size(), 2);
  EXPECT_EQ(all.cores(0).connections() + all.cores(1).connections(), 1);
  for (const v1::CoreStatistics& core : all.cores()) {
    EXPECT_GT(core.busy_ns(), 0);
    EXPECT_LT(core.busy_ns(), all.uptime_ns());
    EXPECT_GT(core.completions(), 0);
    EXPECT_GT(core.traffic().doorbells(), 0);
    EXPECT_LE(core.traffic().doorbells(), core.traffic().slots_sent());
  }
  if (GetParam().transport == Transport::kRdma) {
    EXPECT_GT(all.pinned().receiving(), 0);
  }
}

TEST_P(BuiltIn, UnansweredCallsAreTheQueueDepthAndRefusedOnesCountToo) {
  server_options_.max_unfinished_calls = 2;
  Start();
  const Future<Note> first = stub_->Hold({});
  const Future<Note> second = stub_->Hold({});
  EXPECT_TRUE(Is(stub_->Hold({}).Get(), Code::kResourceExhausted));
  EXPECT_EQ(Summary("Hold"), "3 calls: RESOURCE_EXHAUSTED 1");
  const v1::ConnectionStatistics connection = server_->statistics().connections().at(0);
  EXPECT_EQ(connection.queue_depth(), 2);
  EXPECT_EQ(connection.transport(), TransportName(GetParam().transport));
}

TEST_P(BuiltIn, LatencyRunsUntilADeferredAnswer) {
  Start();
  Future<Note> call = stub_->Hold({});
  HeldCall held = service_.TakeHeld();
  absl::SleepFor(absl::Milliseconds(5));
  held.Answer();
  ASSERT_TRUE(IsOk(call.Get()));
  EXPECT_GT(Quantile(Counted("Hold").latency(), 0.5), absl::Milliseconds(5));
}

TEST_P(BuiltIn, ReplyLargerThanTheClientsSlotsStallsForCredit) {
  channel_options_.link.receive_queue_depth = 3;
  Start();
  const auto stalls = [&] { return server_->statistics().cores(0).traffic().credit_stalls(); };
  const uint64_t before = stalls();
  ASSERT_TRUE(IsOk(stub_->Echo(Numbered(1, std::string(100'000, 'd'))).Get()));
  EXPECT_GT(stalls(), before);
}

TEST_P(BuiltIn, AddressesOfOtherClientsGoOnlyToLocalCallersAndHoldersOfAKey) {
  // No interface has an address of the simulated NIC, so its clients count as remote.
  const bool local = Must(internal::SocketAddress::FromLiteral(GetParam().host, 0)->IsLocal());
  for (const bool with_key : {false, true}) {
    if (with_key) server_options_.keys = {channel_options_.key.emplace(Key{.secret = "secret"})};
    Start();
    const Channel other = Must(Connect());
    const v1::ServerStatistics all = Must(v1::StatisticsRpc::Stub(*channel_).Get({}).Get());
    ASSERT_EQ(all.connections_size(), 2);
    EXPECT_NE(all.connections(0).peer(), "");
    EXPECT_EQ(all.connections(1).peer().empty(), !local && !with_key);
    EXPECT_NE(server_->statistics().connections(1).peer(), "");
  }
}

TEST_P(BuiltIn, StatisticsNameTheHandlerThatKeepsACore) {
  Start();
  Signal release;
  Future<Note> call = FreezeCore(release);
  EXPECT_EQ(server_->statistics().cores(0).running(), "darpc.test.Probe/Script");
  release.Raise();
  EXPECT_TRUE(IsOk(call.Get()));
}

}  // namespace
}  // namespace darpc::test
