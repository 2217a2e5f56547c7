// Tests of what a process may do around the library: fork, exit, close its standard streams and run
// out of descriptors. Each changes the process for good, so each runs in a new one.

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "absl/base/config.h"
#include "darpc/statistics.h"
#include "gmock/gmock.h"
#include "tests/support/bytes.h"
#include "tests/support/network.h"
#include "tests/support/probe_service.h"

namespace darpc::test {
namespace {

// ThreadSanitizer cannot start a thread in the child of a process that had some.
#ifdef ABSL_HAVE_THREAD_SANITIZER
constexpr bool kChildMayStartThreads = false;
#else
constexpr bool kChildMayStartThreads = true;
#endif

// UBSan, which runs with AddressSanitizer, opens a pipe to check an object's dynamic type. If it
// cannot, it reports the object as invalid.
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
constexpr bool kMayUseAllDescriptors = false;
#else
constexpr bool kMayUseAllDescriptors = true;
#endif

const Key kKey = {.secret = "a secret"};
const auto kWaitLimitInSeconds = static_cast<unsigned>(kWaitLimit / absl::Seconds(1));

// Runs `body` in a forked child, which reports its own failed expectations.
pid_t StartChild(absl::FunctionRef<void()> body, unsigned seconds = kWaitLimitInSeconds) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child != 0) return child;
  alarm(seconds);
  body();
  std::fflush(nullptr);
  _exit(testing::Test::HasFailure() ? 1 : 0);
}

testing::AssertionResult Succeeds(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return testing::AssertionResult(status == 0) << "the wait status is " << status;
}

// This process never uses the library, so that the child is as good as new.
void InNewProcess(absl::FunctionRef<void()> body) {
  EXPECT_TRUE(Succeeds(StartChild(body, 10 * kWaitLimitInSeconds)));
}

absl::Status Echo(const std::string& address, ChannelOptions options = {}) {
  options.connect_timeout = options.liveness_timeout = kWaitLimit;
  const absl::StatusOr<Channel> channel = Channel::Connect(address, options);
  return channel.ok() ? ProbeRpc::Stub(*channel).Echo({}).Get().status() : channel.status();
}

// Lets the process open only `count` more descriptors.
void LeaveDescriptors(int count) {
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  for (limit.rlim_cur = 0; count > 0 || fcntl(static_cast<int>(limit.rlim_cur), F_GETFD) >= 0;
       ++limit.rlim_cur) {
    count -= fcntl(static_cast<int>(limit.rlim_cur), F_GETFD) < 0;
  }
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

// The resolver takes a lock only to sort several addresses. Without the privilege, the host's own
// file has to do.
void GiveLocalhostTwoAddresses() {
  const std::string hosts = testing::TempDir() + "darpc-hosts-" + std::to_string(getpid());
  std::ofstream(hosts) << "127.0.0.1 localhost\n127.0.0.2 localhost\n";
  if (unshare(CLONE_NEWNS) == 0 &&
      mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0) {
    mount(hosts.c_str(), "/etc/hosts", nullptr, MS_BIND, nullptr);
  }
  std::filesystem::remove(hosts);
}

class Lifecycle : public testing::TestWithParam<Network> {
 protected:
  static bool on_rdma() { return GetParam().transport == Transport::kRdma; }

  Server Serve(const std::string& address = GetParam().AddressOf(0), ServerOptions options = {}) {
    options.handshake_timeout = kWaitLimit;
    return Must(Server::Start(address, {&service_}, options));
  }

  // Serves in a process of its own while `body` runs.
  void WithServer(absl::FunctionRef<void(const std::string& address)> body) {
    std::array<int, 2> ends = {};
    ASSERT_EQ(pipe(ends.data()), 0);
    const pid_t child = StartChild(
        [&] {
          Server server = Serve();
          const uint16_t port = server.port();
          EXPECT_EQ(write(ends[1], &port, sizeof port), sizeof port);
          server.Wait();
        },
        10 * kWaitLimitInSeconds);
    close(ends[1]);
    uint16_t port = 0;
    EXPECT_EQ(read(ends[0], &port, sizeof port), sizeof port);
    close(ends[0]);
    body(GetParam().AddressOf(port));
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
  }

  ProbeService service_;
};
INSTANTIATE_TEST_SUITE_P(On, Lifecycle, testing::ValuesIn(Networks()),
                         testing::PrintToStringParamName());

TEST_P(Lifecycle, ChildrenOpenChannelsWhileOtherThreadsConnectAndClose) {
  if (!kChildMayStartThreads) GTEST_SKIP();
  InNewProcess([&] {
    GiveLocalhostTwoAddresses();
    const std::string host = on_rdma() ? GetParam().host : "localhost";
    const Server server = Serve(host + ":0", {.keys = {kKey}});
    const std::string bare = host + ":" + std::to_string(server.port());
    const std::string named = std::string(TransportName(GetParam().transport)) + "://" + bare;
    std::atomic<bool> done = false;
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        while (!done) {
          Echo(named, {.key = kKey}).IgnoreError();
          static_cast<void>(Buffer::Allocate(1));
          SetLogSink([](LogLevel, std::string_view) {});
        }
      });
    }
    const auto connect = [&] {
      SetLogSink([](LogLevel, std::string_view) {});
      EXPECT_TRUE(IsOk(Buffer::Allocate(1)));
      const absl::Status status = Echo(named, {.key = kKey});
      if (!on_rdma()) {
        EXPECT_TRUE(IsOk(status));
        return;
      }
      EXPECT_TRUE(Is(status, Code::kUnavailable, "forked from one that had used RDMA"));
      EXPECT_TRUE(
          IsOk(Echo(bare, {.transports = {Transport::kRdma, Transport::kTcp}, .key = kKey})));
    };
    for (int forks = on_rdma() ? 5 : 500; forks > 0 && !HasFailure(); --forks)
      EXPECT_TRUE(Succeeds(StartChild(connect)));
    done = true;
  });
}

TEST_P(Lifecycle, ChildGetsErrorsFromWhatItInheritsAndItsParentNoticesNothing) {
  InNewProcess([&] {
    std::optional<Server> server = Serve();
    std::optional<Channel> channel =
        Must(Channel::Connect(server->address(), {.connect_timeout = kWaitLimit}));
    std::optional<WorkerPool> pool = Must(WorkerPool::Start());
    Buffer buffer = Holding("from the parent");
    const Attachment attachment = {buffer};  // On rdma, that registers a part of the pool.
    const ProbeRpc::Stub stub(*channel);
    Future<Note> call = stub.Hold(Numbered(7), {.attachments = {&attachment, 1}});
    HeldCall held = service_.TakeHeld();
    ASSERT_TRUE(IsOk(held.context->attachments()[0].Read(0, Blank(1)).Get()));
    Future<Note> for_callback = stub.Hold({});
    Future<Note> for_when_all = stub.Hold({});
    HeldCall others[] = {service_.TakeHeld(), service_.TakeHeld()};

    EXPECT_TRUE(Succeeds(StartChild([&] {
      EXPECT_EQ(buffer.text(), "from the parent");
      EXPECT_EQ(channel->state(), ChannelState::kClosed);
      EXPECT_TRUE(Is(call.Get(), Code::kFailedPrecondition, "fork()"));
      EXPECT_TRUE(Is(ProbeRpc::Stub(*channel).Echo({}).Get(), Code::kFailedPrecondition, "fork()"));
      EXPECT_TRUE(Is(WhenAll(std::move(for_when_all)).Get(), Code::kFailedPrecondition, "fork()"));
      int refused = 0;
      const auto count = [&](const absl::StatusOr<Note>& reply) {
        refused += absl::IsFailedPrecondition(reply.status());
      };
      for_callback.Then(count);
      stub.Echo({}).Then(count);
      EXPECT_EQ(refused, 2);
      EXPECT_TRUE(Is(pool->Run([] {}).Get(), Code::kFailedPrecondition, "fork()"));
      channel->Close();
      server->Shutdown();
      held = {};
      buffer = {};
      pool.reset();
      channel.reset();
      server.reset();
    })));

    held.Answer();
    EXPECT_EQ(Must(call.Get()).number(), 7);
    EXPECT_TRUE(IsOk(Echo(server->address())));
  });
}

TEST_P(Lifecycle, ChildKeepsNoPortAndNoConnectionOfItsParent) {
  InNewProcess([&] {
    std::optional<Server> server = Serve();
    const std::string address = server->address();
    const Channel channel = Must(Channel::Connect(address, {.connect_timeout = kWaitLimit}));
    std::array<int, 2> started = {};
    ASSERT_EQ(pipe(started.data()), 0);
    char byte = 0;
    const pid_t child = StartChild(
        [&] {
          EXPECT_EQ(write(started[1], &byte, 1), 1);
          pause();
        },
        10 * kWaitLimitInSeconds);
    ASSERT_EQ(read(started[0], &byte, 1), 1);

    channel.Close();
    EXPECT_TRUE(Eventually([&] { return server->statistics().connections().empty(); }));
    server.reset();
    EXPECT_TRUE(IsOk(Server::Start(address, {})));
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
  });
}

TEST_P(Lifecycle, ExitInTheMiddleOfCallsAndConnectsIsClean) {
  WithServer([&](const std::string& address) {
    for (int round = 0; round < (on_rdma() ? 2 : 20); ++round) {
      InNewProcess([&] {
        static const Channel channel =
            Must(Channel::Connect(address, {.connect_timeout = kWaitLimit}));
        static const Channel refused = Must(Channel::Connect(
            address, {.lazy = true, .max_backoff = absl::Milliseconds(20), .key = kKey}));
        for (int i = 0; i < 100; ++i)
          ProbeRpc::Stub(channel).Echo(Numbered(i, Pattern(100'000))).Detach();
        absl::SleepFor(absl::Microseconds(100 * round));
        std::exit(0);
      });
    }
  });
}

TEST_P(Lifecycle, NoDescriptorTakesThePlaceOfAClosedStandardStream) {
  InNewProcess([&] {
    const int output = dup(STDOUT_FILENO);
    for (int fd = 0; fd < 3; ++fd) close(fd);
    const Server server = Serve();
    const Poller poller = Must(Poller::Create());
    const absl::StatusOr<Channel> channel =
        Channel::Connect(server.address(), {.connect_timeout = kWaitLimit});
    std::vector<std::string> opened;
    for (int fd = 0; fd < 3; ++fd) {
      std::error_code closed;
      const std::string target =
          std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd), closed);
      const bool unusable = write(fd, "x", 1) < 0 && errno == EBADF;
      if (!unusable || (!closed && target != "/dev/null")) opened.push_back(target);
    }
    dup2(output, STDOUT_FILENO);
    EXPECT_TRUE(IsOk(channel));
    EXPECT_THAT(opened, testing::IsEmpty());
  });
}

TEST(Logging, ToAPipeWithoutAReaderDoesNotEndTheProcess) {
  InNewProcess([] {
    std::array<int, 2> ends = {};
    ASSERT_EQ(pipe(ends.data()), 0);
    dup2(ends[1], STDERR_FILENO);
    close(ends[0]);
    std::signal(SIGPIPE, SIG_DFL);
    ReadyFuture(absl::OkStatus()).Then([](const absl::Status&) {
      throw std::runtime_error("logged");
    });
  });
}

TEST_P(Lifecycle, ConnectWithTooFewDescriptorsNamesTheLimit) {
  if (!kMayUseAllDescriptors) GTEST_SKIP();
  WithServer([&](const std::string& address) {
    for (int count = 0; count <= 16; ++count) {
      InNewProcess([&] {
        LeaveDescriptors(count);
        const absl::Status status = Echo(address);
        if (count == 0 || (count < 16 && !status.ok())) {
          EXPECT_TRUE(Is(status, Code::kResourceExhausted, "ulimit -n")) << count;
        } else {
          EXPECT_TRUE(IsOk(status)) << count;
        }
      });
    }
  });
}

TEST_P(Lifecycle, ServerThatIsOutOfDescriptorsWarnsOnceWithACount) {
  // On rdma a connection needs no descriptor of its own.
  if (on_rdma() || !kChildMayStartThreads || !kMayUseAllDescriptors) GTEST_SKIP();
  InNewProcess([&] {
    const LogCapture log;
    std::optional<Server> server = Serve();
    const std::string address = server->address();
    std::array<int, 2> go = {};
    ASSERT_EQ(pipe(go.data()), 0);

    char byte = 0;
    const pid_t clients = StartChild([&] {
      EXPECT_EQ(read(go[0], &byte, 1), 1);
      std::vector<Channel> channels;
      while (channels.size() < 100)
        channels.push_back(Must(Channel::Connect(address, {.lazy = true})));
      pause();
    });
    LeaveDescriptors(40);
    ASSERT_EQ(write(go[1], &byte, 1), 1);
    EXPECT_TRUE(Eventually([&] { return log.Has("ulimit -n"); }));
    EXPECT_THAT(log.LinesWith("ulimit -n"), testing::ElementsAre(testing::EndsWith(" times)")));
    kill(clients, SIGKILL);
    waitpid(clients, nullptr, 0);
  });
}

}  // namespace
}  // namespace darpc::test
