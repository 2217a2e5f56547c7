#include "tests/namenode/datanode/fixture.h"

namespace namenode::datanode_test {
namespace {

using MembershipTest = DatanodeFixture;

TEST_P(MembershipTest, ItRegistersAsADatanodeAndLeavesWhenStopped) {
  options_.host = "rack-1";
  StartDataNode();
  const Datanode seen = AsNameNodeSeesIt();
  EXPECT_TRUE(seen.live());
  EXPECT_EQ(seen.address(), server_->address());
  EXPECT_EQ(seen.host(), "rack-1");
  EXPECT_EQ(seen.capacity(), options_.capacity);
  EXPECT_EQ(seen.storage_class(), STORAGE_CLASS_MEMORY);
  EXPECT_EQ(Must(namenode_stub_->GetUsage(GetUsageRequest()).Get()).clients(), 1);
  EXPECT_EQ(WhyNotServing(), "");

  datanode_->Stop();
  EXPECT_FALSE(datanode_->AwaitInService(absl::InfiniteDuration()));
  EXPECT_THAT(WhyNotServing(), HasSubstr("left"));
  EXPECT_TRUE(Eventually([&] { return !AsNameNodeSeesIt().live(); }));
}

TEST_P(MembershipTest, WithoutANameNodeItSaysWhyOnceAndJoinsLater) {
  StartNameNode();
  StopNameNode();
  LaunchDataNode();
  datanode_->AwaitFirstAttempt();
  EXPECT_FALSE(datanode_->AwaitInService(absl::Milliseconds(100)));
  EXPECT_THAT(WhyNotServing(), HasSubstr("NameNode at " + options_.namenode));
  DatanodeConnection peer = Connect();
  EXPECT_THAT(Put(peer, Name(1), "x"), Fails(Code::kFailedPrecondition, "yet to join"));

  StartNameNode();
  ASSERT_TRUE(datanode_->AwaitInService(kWaitLimit));
  EXPECT_EQ(WhyNotServing(), "");
  EXPECT_EQ(CountLogged("not in service"), 1);
}

TEST_P(MembershipTest, AWrongKeyIsSaidPlainly) {
  StartNameNode({}, {{"the right key"}});
  options_.channel.key = {"another key"};
  LaunchDataNode();
  datanode_->AwaitFirstAttempt();
  EXPECT_THAT(WhyNotServing(), HasSubstr("check --key-file"));
  EXPECT_EQ(CountLogged("check --key-file"), 1);
  options_.channel.key = {"the right key"};
  StartDataNode();
}

TEST_P(MembershipTest, PortZeroIsAdvertisedAsTheBoundPort) {
  options_.advertise = "tcp://localhost:0";
  StartDataNode();
  EXPECT_EQ(AsNameNodeSeesIt().address(), "tcp://localhost:" + std::to_string(server_->port()));
  options_.advertise = "[::1]:1234";
  StartDataNode();
  EXPECT_EQ(AsNameNodeSeesIt().address(), "[::1]:1234");
}

// On shm, even a wildcard is open to this machine alone.
TEST_P(MembershipTest, AWildcardIsAdvertisedAsTheAddressThatFacesTheNameNode) {
  listen_ = "shm://0.0.0.0:0";
  StartDataNode();
  EXPECT_EQ(AsNameNodeSeesIt().address(),
            "shm://" + GetParam().host + ":" + std::to_string(server_->port()));
}

TEST_P(MembershipTest, BadOptionsAreNamedAndLeaveNoDirectory) {
  StartNameNode();
  UseDisk();
  const DataNodeOptions good = options_;
  const auto expect_refusal = [&](const char* text) {
    EXPECT_THAT(OpenError(), Fails(Code::kInvalidArgument, text));
    options_ = good;
  };
  for (const char* bad : {"0.0.0.0:1", "[::]:1", "host", "host:65536", "host:1x", ":1", "a b:1",
                          "udp://host:1", "::1:1", "[host]:1", "a:1,b:2"}) {
    options_.advertise = bad;
    expect_refusal("--advertise");
  }
  options_.advertise = std::string(255, 'a') + ":1";
  expect_refusal("at most");
  for (const std::string& bad : {std::string(256, 'a'), std::string("\xff")}) {
    options_.host = bad;
    expect_refusal("--host");
  }
  options_.capacity = 4095;
  expect_refusal("--capacity");
  options_.namenode = "no port";
  expect_refusal("--namenode");
  EXPECT_FALSE(std::filesystem::exists(options_.data_dir));
}

INSTANTIATE_TEST_SUITE_P(On, MembershipTest, testing::ValuesIn(darpc::test::Networks()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace namenode::datanode_test
