// The client library against the service, over a real connection.

#include "services/namenode/service.h"

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "services/namenode/client.h"
#include "services/namenode/connection_log.h"
#include "services/namenode/protocol.h"
#include "tests/namenode/matchers.h"

namespace namenode {
namespace {

using enum absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::MatchesRegex;

constexpr std::string_view kAnyPort = "shm://127.0.0.1:0";

class NameNodeTest : public ::testing::TestWithParam<std::string> {
 protected:
  darpc::ServerOptions Options() {
    const auto log = [this](darpc::LogLevel, std::string_view line) {
      const std::lock_guard lock(log_mutex_);
      log_.emplace_back(line);
    };
    return {.threads = 2, .hooks = LogConnections(log)};
  }

  // Fills the root with more of the longest names than fit any page, and returns them in order.
  std::vector<std::string> FillRoot() {
    std::vector<std::string> names;
    for (int i = 100; i < 300; ++i) {
      names.push_back(absl::StrCat(i, std::string(kMaxNameBytes - 3, 'x')));
      EXPECT_THAT(tree_.Create("/" + names.back(), /*touch=*/false), Succeeds());
    }
    return names;
  }

  std::vector<std::string> Names(std::string_view path) const {
    std::vector<std::string> names;
    EXPECT_THAT(client_.List(path, [&](const Entry& entry) { names.push_back(entry.name()); }),
                Succeeds());
    return names;
  }

  static ListReply FirstPage(const darpc::Channel& channel, uint32_t max_bytes) {
    ListRequest request;
    request.set_path("/");
    request.set_max_bytes(max_bytes);
    return NameNodeRpc::Stub(channel).List(request).Get().value();
  }

  std::mutex log_mutex_;
  std::vector<std::string> log_;
  Tree tree_;
  NameNodeService service_{tree_};
  darpc::Server server_ =
      darpc::Server::Start(GetParam() + "://127.0.0.1:0", {&service_}, Options()).value();
  Client client_ = Client::Connect(server_.address()).value();
};
INSTANTIATE_TEST_SUITE_P(On, NameNodeTest, ::testing::Values("shm", "tcp"),
                         [](const auto& each) { return each.param; });

TEST_P(NameNodeTest, EachCallCarriesItsFlag) {
  EXPECT_THAT(client_.Mkdir("/a/b"), Fails(kNotFound, "does not exist"));
  EXPECT_THAT(client_.MkdirWithParents("/a/b"), Succeeds());
  const uint64_t id = client_.Create("/f").value().id();
  EXPECT_THAT(client_.Create("/f"), Fails(kAlreadyExists, "already exists"));
  EXPECT_THAT(client_.Touch("/f"), Succeeds());
  EXPECT_THAT(client_.Rename("/f", "/a"), Fails(kFailedPrecondition, "is a directory"));
  EXPECT_THAT(client_.Move("/f", "/a"), Succeeds());
  EXPECT_EQ(client_.Stat("/a/f").value().id(), id);
  EXPECT_THAT(client_.Remove("/a"), Fails(kFailedPrecondition, "not empty"));
  EXPECT_THAT(client_.RemoveRecursively("/a"), Succeeds());
  EXPECT_EQ(client_.Stat("/").value().entries(), 0);
}

TEST_P(NameNodeTest, NameMayHoldEveryByteButSlashAndNul) {
  std::string name;
  for (int byte = 1; byte < 256; ++byte) {
    if (byte != '/') name += static_cast<char>(byte);
  }
  ASSERT_THAT(client_.Create("/" + name), Succeeds());
  EXPECT_THAT(Names("/"), ElementsAre(name));
}

TEST_P(NameNodeTest, TwoOfTheLongestPathsFitARename) {
  std::string parent;
  while (parent.size() < kMaxPathBytes - 2) parent += "/d";
  ASSERT_THAT(client_.MkdirWithParents(parent + "/a"), Succeeds());
  EXPECT_THAT(client_.Rename(parent + "/a", parent + "/b"), Succeeds());
  EXPECT_THAT(client_.Rename(parent + "/a", parent + "/b"), Fails(kNotFound, "no such file"));
  EXPECT_THAT(client_.RemoveRecursively("/d"), Succeeds());
}

TEST_P(NameNodeTest, PathLargerThanASlotGetsThePathLimit) {
  EXPECT_THAT(client_.Stat(std::string(100'000, '/')), Fails(kInvalidArgument, "limit is 4096"));
}

TEST_P(NameNodeTest, ServerChecksPathsItself) {
  CreateRequest request;
  request.set_path("/..");
  EXPECT_THAT(NameNodeRpc::Stub(client_.channel()).Create(request).Get(),
              Fails(kInvalidArgument, "not names"));
}

TEST_P(NameNodeTest, ListJoinsItsPagesWhileEntriesAreRemoved) {
  const std::vector<std::string> names = FillRoot();
  std::vector<std::string> seen;
  const auto remove = [&](const Entry& entry) {
    seen.push_back(entry.name());
    EXPECT_THAT(client_.Remove("/" + entry.name()), Succeeds());
  };
  EXPECT_THAT(client_.List("/", remove), Succeeds());
  EXPECT_EQ(seen, names);
}

TEST_P(NameNodeTest, DefaultPageFitsTheDefaultSlot) {
  FillRoot();
  const ListReply page = FirstPage(darpc::Channel::Connect(server_.address()).value(), 0);
  EXPECT_TRUE(page.more());
  EXPECT_GT(page.entries_size(), 10);
}

TEST_P(NameNodeTest, PageKeepsToItsBudgetButAlwaysAdvances) {
  FillRoot();
  for (uint32_t budget = 500; budget < 900; ++budget) {
    ASSERT_LE(FirstPage(client_.channel(), budget).ByteSizeLong(), budget);
  }
  EXPECT_LE(FirstPage(client_.channel(), UINT32_MAX).ByteSizeLong(), kMaxPageBytes);
  EXPECT_EQ(FirstPage(client_.channel(), 1).entries_size(), 1);
}

TEST_P(NameNodeTest, OneOfSeveralRacingClientsCreatesEachFile) {
  constexpr int kFiles = 200;
  std::atomic<int> created = 0;
  const auto race = [&] {
    const Client client = Client::Connect(server_.address()).value();
    for (int i = 0; i < kFiles; ++i) created += client.Create(absl::StrCat("/", i)).ok() ? 1 : 0;
  };
  {
    const std::jthread racers[] = {std::jthread(race), std::jthread(race), std::jthread(race)};
  }
  EXPECT_EQ(created, kFiles);
  EXPECT_EQ(Names("/").size(), kFiles);
}

TEST_P(NameNodeTest, ConnectionIsLoggedAsItOpensAndCloses) {
  ASSERT_THAT(client_.Stat("/"), Succeeds());
  server_.Shutdown();
  server_.Wait();
  const std::string connection =
      R"(connection [0-9]+ from 127\.0\.0\.1)" +
      std::string(GetParam() == "shm" ? R"( \(pid [0-9]+\) over shm )" : ":[0-9]+ over tcp ");
  EXPECT_THAT(log_, ElementsAre(MatchesRegex(connection + "opened on core [01]"),
                                MatchesRegex(connection + "closed: .+")));
}

// Never answers Stat, and lists for ever.
class FaultyNameNode final : public NameNodeRpc::Service {
  absl::Status Stat(darpc::Context& context, const StatRequest&, Attributes&) override {
    context.OnCancel([responder = context.Defer()]() mutable { responder.Finish(); });
    return absl::OkStatus();
  }
  absl::Status List(darpc::Context&, const ListRequest&, ListReply& reply) override {
    reply.add_entries()->set_name("again");
    reply.set_more(true);
    return absl::OkStatus();
  }
};

TEST(NameNodeClient, UnansweredCallEndsAtTheTimeout) {
  FaultyNameNode service;
  const darpc::Server server = darpc::Server::Start(kAnyPort, {&service}).value();
  const Client client =
      Client::Connect(server.address(), {.timeout = absl::Milliseconds(5)}).value();
  EXPECT_THAT(client.Stat("/"), Fails(kDeadlineExceeded, ""));
}

TEST(NameNodeClient, ListThatDoesNotAdvanceIsAnError) {
  FaultyNameNode service;
  const darpc::Server server = darpc::Server::Start(kAnyPort, {&service}).value();
  const Client client = Client::Connect(server.address()).value();
  EXPECT_THAT(client.List("/", [](const Entry&) {}), Fails(kInternal, "does not advance"));
}

TEST(NameNodeClient, UnboundedTimeoutIsRefused) {
  EXPECT_THAT(Client::Connect(kAnyPort, {.timeout = absl::InfiniteDuration()}),
              Fails(kInvalidArgument, "timeout is inf"));
}

}  // namespace
}  // namespace namenode
