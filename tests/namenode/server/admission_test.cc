// Tests which clients and datanodes may connect.

#include "tests/namenode/server/fixture.h"

namespace namenode {

namespace {

using enum absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::MatchesRegex;

using AdmissionTest = NameNodeFixture;

TEST_F(AdmissionTest, ClientsPastTheLimitAreTurnedAwayButNotDatanodes) {
  options_.admission.max_clients = 1;
  Start();
  EXPECT_THAT(darpc::Channel::Connect(address()), Fails(kResourceExhausted, "--max-clients"));
  FakeDatanode(address(), 1).Join();
  EXPECT_EQ(client_->GetUsage().clients(), 1);
  client_.reset();
  EXPECT_TRUE(Eventually([&] { return darpc::Channel::Connect(address()).ok(); }));
}

TEST_F(AdmissionTest, LetsInOnlyTheAllowedSubnetsAndLogsThem) {
  darpc::test::Record<std::string> log;
  const auto connect = [&](const std::string& subnet) {
    const auto namenode =
        NameNode::Open({.admission = {.allow = {Subnet::Parse(subnet).value()}},
                        .log = [&](auto, std::string_view line) { log.Add(std::string(line)); }})
            .value();
    const darpc::Server server =
        darpc::Server::Start("tcp://127.0.0.1:0", {}, {.hooks = namenode->hooks()}).value();
    return darpc::Channel::Connect(server.address()).status();
  };
  EXPECT_THAT(connect("192.0.2.0/24"), Fails(kPermissionDenied, "127.0.0.1 is outside"));
  EXPECT_THAT(connect("127.0.0.0/8"), Succeeds());
  const std::string connection = R"(connection 1 from 127\.0\.0\.1:[0-9]+ over tcp )";
  EXPECT_THAT(log.items(), ElementsAre(MatchesRegex(connection + "opened on core 0"),
                                       MatchesRegex(connection + "closed: .+")));
}

TEST(SubnetTest, HoldsExactlyItsPrefix) {
  const auto holds = [](const char* subnet, const char* host) {
    return Subnet::Parse(subnet).value().Contains(host);
  };
  EXPECT_TRUE(holds("192.0.2.64/26", "192.0.2.127"));
  EXPECT_FALSE(holds("192.0.2.64/26", "192.0.2.128"));
  EXPECT_TRUE(holds("192.0.2.1", "::ffff:192.0.2.1"));
  EXPECT_FALSE(holds("192.0.2.1", "192.0.2.0"));
  EXPECT_FALSE(holds("0.0.0.0/0", "2001:db8::1"));
  EXPECT_TRUE(holds("fe80::/10", "fe80::1%eth0"));
  for (const char* text : {"", "1", "192.0.2", "192.0.2.0/33", "192.0.2.0/", "::/129", "host/8"}) {
    EXPECT_THAT(Subnet::Parse(text), Fails(kInvalidArgument, "is not a subnet")) << text;
  }
}

}  // namespace

}  // namespace namenode
