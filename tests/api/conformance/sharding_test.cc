// Which core runs a connection, and work and timers on cores.

#include <thread>

#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

class Sharding : public NetworkTest {
 protected:
  Sharding() {
    server_options_.threads = 3;
    service_.SetScript([](Context& context, const Note&, Note& reply) {
      EXPECT_TRUE(context.core().IsCurrent());
      reply.set_number(context.core().index());
      if (const auto* state = context.connection().state<std::string>()) reply.set_data(*state);
      return absl::OkStatus();
    });
  }

  static Note Where(const Channel& channel) {
    return Must(ProbeRpc::Stub(channel).Script({}).Get());
  }
};
DARPC_INSTANTIATE(Sharding, AlsoTls(Networks()));

TEST_P(Sharding, ClientLearnsTheCountAndGetsTheCoreItAsksFor) {
  Start();
  ASSERT_EQ(channel_->connection()->server_cores, 3);
  for (const int core : {2, 2, 0, 1}) {
    channel_options_.server_core = core;
    const Channel channel = Must(Connect());
    EXPECT_EQ(channel.connection()->server_core, core);
    EXPECT_EQ(Where(channel).number(), core);
  }
}

TEST_P(Sharding, CoreThatThereIsNotIsRefusedWithTheRange) {
  Serve();
  channel_options_.server_core = 3;
  EXPECT_TRUE(Is(Connect(), Code::kInvalidArgument, "0 to 2"));
  channel_options_.server_core = -1;
  EXPECT_TRUE(Is(Connect(), Code::kInvalidArgument, "server_core"));
}

TEST_P(Sharding, ReconnectAsksForTheSameCore) {
  channel_options_.server_core = 2;
  Start();
  Serve(StopServer());
  EXPECT_EQ(Where(*channel_).number(), 2);
}

TEST_P(Sharding, AcceptHookOverrulesTheClientAndEachHookRunsOnce) {
  Record<std::string> events;
  const auto note = [&](const std::string& hook, const Connection& connection) {
    events.Add(hook + " " + std::string(connection.greeting()) + " " +
               std::to_string(connection.id()) + " on " +
               std::to_string(connection.core().index()));
  };
  std::atomic<uint64_t> id = 0;
  server_options_.max_connections = 1;
  server_options_.hooks = {
      .accept =
          [&](Connection& connection) {
            id = connection.id();
            note("accept", connection);
            connection.EmplaceState<std::string>("from the hook");
            return connection.ChooseCore(2);
          },
      .open =
          [&](Connection& connection) {
            note("open", connection);
            EXPECT_TRUE(Is(connection.ChooseCore(0), Code::kFailedPrecondition));
          },
      .close = [&](Connection& connection, const absl::Status&) { note("close", connection); }};
  channel_options_.greeting = "hi";
  channel_options_.server_core = 0;
  Start();
  EXPECT_EQ(channel_->connection()->server_core, 2);
  EXPECT_EQ(Where(*channel_).number(), 2);
  EXPECT_EQ(Where(*channel_).data(), "from the hook");
  StopServer();
  const std::string who = " hi " + std::to_string(id);
  EXPECT_EQ(events.items(), (std::vector{"accept" + who + " on 0", "open" + who + " on 2",
                                         "close" + who + " on 2"}));
}

TEST_P(Sharding, HookThatChoosesNoCoreRejectsWithTheRange) {
  server_options_.hooks.accept = [](Connection& connection) { return connection.ChooseCore(7); };
  Serve();
  EXPECT_TRUE(Is(Connect(), Code::kInvalidArgument, "0 to 2"));
}

TEST_P(Sharding, HandlerForwardsToTheCoreThatOwnsTheState) {
  Start();
  std::vector<uint64_t> counters(3);  // Without a lock.
  service_.SetScript([&](Context& context, const Note& request, Note& reply) {
    const Core& owner = context.cores()[request.number()];
    return context.AnswerWith(owner.Run([&] {
      EXPECT_TRUE(owner.IsCurrent());
      reply.set_number(++counters[owner.index()]);
    }));
  });
  const ProbeRpc::Stub stubs[] = {*stub_, ProbeRpc::Stub(Must(Connect()))};
  std::vector<Future<Note>> calls(120);
  for (size_t i = 0; i < calls.size(); ++i) calls[i] = stubs[i % 2].Script(Numbered(i % 3));
  EXPECT_TRUE(IsOk(WhenAll(std::move(calls)).Get()));
  EXPECT_EQ(counters, (std::vector<uint64_t>{40, 40, 40}));
}

TEST_P(Sharding, PostedWorkKeepsItsOrderAndTimersTheirs) {
  Serve();
  const Core core = server_->cores()[1];
  std::vector<int> order;
  Future<> never = core.RunAfter(absl::Hours(1), [&] { order.push_back(-1); });
  EXPECT_TRUE(core.Post([&] { order.push_back(1); }));
  EXPECT_TRUE(core.Post([&] { order.push_back(2); }));
  const absl::Time start = absl::Now();
  Future<> soon = core.RunAfter(absl::Milliseconds(5), [&] { order.push_back(3); });
  Future<> later = core.RunAfter(absl::Milliseconds(10), [&] { order.push_back(4); });
  EXPECT_TRUE(IsOk(WhenAll(std::move(soon), std::move(later)).Get()));
  EXPECT_GE(absl::Now() - start, absl::Milliseconds(10));
  never.Cancel();
  EXPECT_TRUE(Is(never.Get(), Code::kCancelled));
  EXPECT_EQ(Must(core.Run([&] { return order; }).Get()), (std::vector{1, 2, 3, 4}));
}

TEST_P(Sharding, CoreOutlivesItsServerAndRefusesWork) {
  Serve();
  const Core core = server_->cores()[0];
  Future<> timer = core.Sleep(absl::Hours(1));
  StopServer();
  EXPECT_TRUE(Is(timer.Get(), Code::kUnavailable));
  EXPECT_FALSE(core.Post([] { ADD_FAILURE() << "it ran"; }));
  EXPECT_TRUE(Is(core.Run([] {}).Get(), Code::kUnavailable));
}

}  // namespace
}  // namespace darpc::test
