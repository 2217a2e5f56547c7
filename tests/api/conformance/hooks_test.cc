// The server's hooks, and the connection that they and the handlers get.

#include <unistd.h>

#include <stdexcept>
#include <thread>

#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

using Events = std::vector<std::string>;

class Hooks : public NetworkTest {
 protected:
  Hooks() {
    // A closed connection stays closed for the length of a test.
    channel_options_.min_backoff = channel_options_.max_backoff = absl::Hours(1);
    server_options_.hooks.open = [this](Connection&) { events_.Add("open"); };
    server_options_.hooks.close = [this](Connection&, const absl::Status& reason) {
      reasons_.Add(reason);
      events_.Add("close");
    };
  }

  Record<std::string> events_;
  Record<absl::Status> reasons_;
};
DARPC_INSTANTIATE(Hooks, NetworksInEveryMode());

TEST_P(Hooks, AcceptSeesThePeerAndItsGreeting) {
  channel_options_.greeting = std::string("tenant\0one", 10);
  server_options_.hooks.accept = [this](Connection& connection) {
    const bool on_verbs = GetParam().transport == Transport::kRdma;
    const bool on_shm = GetParam().transport == Transport::kShm;
    EXPECT_EQ(connection.greeting(), channel_options_.greeting);
    EXPECT_EQ(connection.transport(), GetParam().transport);
    EXPECT_EQ(connection.peer().host, GetParam().host);
    EXPECT_EQ(connection.peer().port == 0, on_shm);
    EXPECT_EQ(connection.peer().pid, on_shm ? std::optional(getpid()) : std::nullopt);
    EXPECT_EQ(connection.queue_pair_number().has_value(), on_verbs);
    events_.Add("accept");
    return absl::OkStatus();
  };
  Start();
  EXPECT_EQ(events_.items(), (Events{"accept", "open"}));
  EXPECT_EQ(channel_->connection()->peer.port, server_->port());
}

TEST_P(Hooks, RejectedClientGetsTheReasonAndCanTryAgain) {
  server_options_.hooks.accept = [](Connection& connection) {
    if (connection.greeting() == "friend") return absl::OkStatus();
    return absl::PermissionDeniedError("who goes there? " + std::string(500, '!'));
  };
  Serve();
  const absl::Status status = Connect().status();
  EXPECT_TRUE(Is(status, Code::kPermissionDenied, "who goes there? " + std::string(500, '!')));
  EXPECT_EQ(ConnectFailureOf(status), ConnectFailure::kRejected);

  channel_options_.greeting = "friend";
  EXPECT_TRUE(Echoes(Must(Connect())));
  StopServer();
  EXPECT_EQ(events_.items(), (Events{"open", "close"}));
}

TEST_P(Hooks, ThrowingHookRejectsOnlyItsClient) {
  const LogCapture log;
  server_options_.hooks.accept = [](Connection& connection) {
    if (connection.greeting() == "accept") throw std::runtime_error("in accept");
    return absl::OkStatus();
  };
  server_options_.hooks.open = [](Connection& connection) {
    if (connection.greeting() == "open") throw std::runtime_error("in open");
  };
  server_options_.hooks.close = [](Connection&, const absl::Status&) {
    throw std::runtime_error("in close");
  };
  Start();
  for (const std::string hook : {"accept", "open"}) {
    channel_options_.greeting = hook;
    EXPECT_TRUE(Is(Connect(), Code::kInternal, "the " + hook + " hook threw"));
    EXPECT_TRUE(log.Has("in " + hook));
  }
  EXPECT_TRUE(Eventually([&] { return log.Has("in close"); }));
  EXPECT_TRUE(Echoes(*channel_));
}

TEST_P(Hooks, StateLivesOnOneCoreFromOpenToClose) {
  struct State {
    explicit State(Record<std::string>& record) : events(record) {}
    State(const State&) = delete;
    ~State() { events.Add("destroyed"); }
    Record<std::string>& events;
    const std::thread::id core = std::this_thread::get_id();
  };
  const auto visit = [](Connection& connection, const char* what) {
    EXPECT_EQ(connection.state<int>(), nullptr);
    EXPECT_EQ(connection.state<State>()->core, std::this_thread::get_id());
    connection.state<State>()->events.Add(what);
  };
  server_options_.threads = 2;
  server_options_.hooks.open = [this](Connection& c) { c.EmplaceState<State>(events_); };
  server_options_.hooks.close = [=](Connection& c, const absl::Status&) { visit(c, "close"); };
  service_.SetScript([=](Context& context, const Note&, Note&) {
    visit(context.connection(), "handler");
    return absl::OkStatus();
  });
  Start();
  ASSERT_TRUE(IsOk(stub_->Script({}).Get()));
  Disconnect();
  EXPECT_EQ(events_.Await(3), (Events{"handler", "close", "destroyed"}));
}

TEST_P(Hooks, CloseWaitsForTheLastHandler) {
  Start();
  Future<Note> call = stub_->Hold({});
  HeldCall held = service_.TakeHeld();
  channel_->Close();
  ASSERT_TRUE(Eventually([&] { return held.told_of_cancel->load(); }));
  EXPECT_TRUE(Echoes(Must(Connect())));
  EXPECT_EQ(events_.Await(3), (Events{"open", "open", "close"}));
  EXPECT_EQ(held.context->connection().id(), 1);
  held.Answer();
  EXPECT_EQ(events_.Await(4).size(), 4);
}

TEST_P(Hooks, HandlerAnswersAndThenClosesItsConnection) {
  Start();
  Future<Note> pending = stub_->Hold({});
  HeldCall held = service_.TakeHeld();
  service_.SetScript([](Context& context, const Note&, Note&) {
    context.connection().Close(absl::AbortedError("evicted"));
    context.connection().Close(absl::AbortedError("twice"));
    return absl::OkStatus();
  });
  Future<Note> closer;
  Future<Note> follower;
  {
    const Batch batch(*channel_);
    closer = stub_->Script({});
    follower = stub_->Echo({});
  }
  EXPECT_TRUE(IsOk(closer.Get()));
  const absl::Status cut_off = pending.Get().status();
  EXPECT_TRUE(Is(cut_off, Code::kUnavailable, "evicted"));
  EXPECT_TRUE(MayHaveRun(cut_off));
  const absl::Status unseen = follower.Get().status();
  EXPECT_TRUE(Is(unseen, Code::kUnavailable, "evicted"));
  EXPECT_FALSE(MayHaveRun(unseen));
  EXPECT_EQ(service_.runs(), 2);

  held.Answer();
  EXPECT_EQ(reasons_.Await(1), std::vector{absl::AbortedError("evicted")});
}

TEST_P(Hooks, AnotherThreadClosesAConnection) {
  Start();
  Future<Note> call = stub_->Hold({});
  const HeldCall held = service_.TakeHeld();
  held.context->connection().Close(absl::OkStatus());
  EXPECT_TRUE(Is(call.Get(), Code::kUnavailable, "the server closed the connection"));
}

TEST_P(Hooks, EveryHookMayCloseItsConnection) {
  const auto close = [](Connection& connection) { connection.Close(absl::AbortedError("bye")); };
  server_options_.hooks.accept = [=](Connection& connection) {
    close(connection);
    return absl::OkStatus();
  };
  server_options_.hooks.open = close;
  server_options_.hooks.close = [this, close](Connection& connection, const absl::Status& why) {
    close(connection);
    reasons_.Add(why);
  };
  Start();
  EXPECT_EQ(reasons_.Await(1), std::vector{absl::AbortedError("bye")});
}

TEST_P(Hooks, NewConnectionGoesToTheLeastLoadedCore) {
  Record<int> cores;
  server_options_.threads = 3;
  server_options_.hooks.open = [&](Connection& connection) {
    cores.Add(connection.core().index());
  };
  Serve();
  std::vector<Channel> channels;
  channels.reserve(6);
  for (int i = 0; i < 6; ++i) channels.push_back(Must(Connect()));
  EXPECT_EQ(cores.items(), (std::vector{0, 1, 2, 0, 1, 2}));

  channels[1].Close();
  channels[4].Close();
  ASSERT_EQ(events_.Await(2).size(), 2);
  EXPECT_TRUE(Echoes(Must(Connect())));
  EXPECT_EQ(cores.items().back(), 1);
  StopServer();
}

TEST_P(Hooks, NamedCoreIsPinned) {
  const int cpu = sched_getcpu();
  server_options_.cores = {cpu};
  service_.SetScript([cpu](Context&, const Note&, Note&) {
    cpu_set_t mask = {};
    sched_getaffinity(0, sizeof mask, &mask);
    return CPU_COUNT(&mask) == 1 && CPU_ISSET(cpu, &mask) ? absl::OkStatus()
                                                          : absl::InternalError("not pinned");
  });
  Start();
  EXPECT_TRUE(IsOk(stub_->Script({}).Get()));
}

}  // namespace
}  // namespace darpc::test
