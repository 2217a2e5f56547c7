// Who gets in when a server has keys.

#include "darpc/statistics.h"
#include "darpc/v1/health.darpc.h"
#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

class Keys : public NetworkTest {
 protected:
  Keys() {
    server_options_.keys = {{"the new secret", "new"}, {"the old secret", "old"}};
    server_options_.hooks.accept = [this](Connection& connection) {
      accepted_.Add(std::string(connection.key_name()));
      return absl::OkStatus();
    };
    service_.SetScript([](Context& context, const Note&, Note& reply) {
      reply.set_data(std::string(context.connection().key_name()));
      return absl::OkStatus();
    });
  }

  std::string NameSeenWith(const std::string& secret) {
    channel_options_.key = Key{secret};
    return Must(ProbeRpc::Stub(Must(Connect())).Script({}).Get()).data();
  }

  Record<std::string> accepted_;
};
DARPC_INSTANTIATE(Keys, AlsoTls(Networks()));

TEST_P(Keys, EachKeyLetsInAndHooksAndHandlersSeeItsName) {
  channel_options_.link.slot_size = 256;
  Serve();
  EXPECT_EQ(NameSeenWith("the old secret"), "old");
  EXPECT_EQ(NameSeenWith("the new secret"), "new");
  EXPECT_EQ(accepted_.items(), (std::vector<std::string>{"old", "new"}));
}

TEST_P(Keys, WrongOrMissingKeyIsUnauthenticatedBeforeAnyHook) {
  const LogCapture log;
  Serve();
  EXPECT_TRUE(Is(Connect(), Code::kUnauthenticated, "requires a key"));
  channel_options_.key = Key{"the new secreT", "new"};
  EXPECT_TRUE(Is(Connect(), Code::kUnauthenticated, "not among the server's"));
  EXPECT_EQ(ConnectFailureOf(Connect().status()), ConnectFailure::kRejected);
  EXPECT_TRUE(accepted_.items().empty());
  EXPECT_EQ(server_->statistics().refused_keys(), 3);
  EXPECT_TRUE(log.Has("the server refused"));
}

TEST_P(Keys, CallOnALazyChannelIsUnauthenticatedEvenToABuiltInService) {
  Serve();
  channel_options_.lazy = true;
  const absl::Status status = v1::HealthRpc::Stub(Must(Connect())).Check({}).Get().status();
  EXPECT_TRUE(Is(status, Code::kUnauthenticated));
  EXPECT_FALSE(MayHaveRun(status));
}

TEST_P(Keys, ClientWithAKeyTrustsNoServerWithoutOne) {
  server_options_.keys = {};
  Serve();
  channel_options_.key = Key{"the new secret"};
  EXPECT_TRUE(Is(Connect(), Code::kUnauthenticated, "it has no key"));
}

TEST_P(Keys, NameSurvivesAMoveToAnotherCoreAndAReconnect) {
  server_options_.threads = 2;
  server_options_.hooks.accept = [](Connection& connection) {
    return connection.ChooseCore(1 - connection.core().index());
  };
  channel_options_.key = Key{"the old secret"};
  Start();
  EXPECT_EQ(Must(stub_->Script({}).Get()).data(), "old");
  Serve(StopServer());
  ASSERT_TRUE(Eventually([&] { return stub_->Echo({}).Get().ok(); }));
  EXPECT_EQ(Must(stub_->Script({}).Get()).data(), "old");
}

TEST_P(Keys, ClientsThatAreDroppedInARushGetInAllTheSame) {
  server_options_.max_unproven_connections = 1;
  channel_options_.key = Key{"the new secret"};
  Start();
  Signal release;
  Future<Note> blocking = FreezeCore(release);
  channel_options_.lazy = true;
  std::vector<Future<Note>> calls(8);
  for (Future<Note>& call : calls) call = ProbeRpc::Stub(Must(Connect())).Echo({});
  absl::SleepFor(absl::Milliseconds(50));  // So that several wait for the core together.
  release.Raise();
  EXPECT_TRUE(IsOk(WhenAll(std::move(calls)).Get()));
  EXPECT_TRUE(IsOk(blocking.Get()));
}

TEST_P(Keys, ProvenClientsCountAgainstTheLimitOnConnections) {
  server_options_.max_connections = 1;
  channel_options_.key = Key{"the new secret"};
  Start();
  EXPECT_TRUE(Is(Connect(), Code::kResourceExhausted, "max_connections"));
  Disconnect();
  EXPECT_TRUE(Eventually([&] { return Connect().ok(); }));
}

TEST_P(Keys, BadKeysAreRefusedAtTheStart) {
  Serve();
  channel_options_.key = Key{""};
  EXPECT_TRUE(Is(Connect(), Code::kInvalidArgument, "a secret must have 1 to"));
  EXPECT_TRUE(Is(Server::Start(GetParam().AddressOf(0), {}, {.keys = {{"s", "a\nb"}}}),
                 Code::kInvalidArgument, "a key's name"));
}

}  // namespace
}  // namespace darpc::test
