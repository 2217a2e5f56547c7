// Wrong arguments to Start and Connect.

#include "tests/support/checks.h"
#include "tests/support/probe_service.h"

namespace darpc::test {
namespace {

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

testing::AssertionResult ServerRefuses(ServerOptions options, std::string_view text) {
  return Is(Server::Start("shm://127.0.0.1:0", {}, std::move(options)), kInvalid, text);
}

testing::AssertionResult ChannelRefuses(ChannelOptions options, std::string_view text) {
  return Is(Channel::Connect("shm://127.0.0.1:1", std::move(options)), kInvalid, text);
}

TEST(WrongOptions, LinkAndPollOptionsAreNamedWithTheirRanges) {
  const std::pair<LinkOptions, const char*> links[] = {
      {{.slot_size = 255}, "link.slot_size is 255; the valid range is 256 to 65536"},
      {{.slot_size = 65537}, "link.slot_size is 65537"},
      {{.bulk_slot_size = 0}, "link.bulk_slot_size is 0; the valid range is 256 to 65536"},
      {{.receive_queue_depth = 2}, "link.receive_queue_depth is 2; the valid range is 3 to 4096"},
      {{.send_queue_depth = 0}, "link.send_queue_depth is 0; the valid range is 1 to 4096"},
      {{.inline_size = -1}, "link.inline_size is -1; the valid range is 0 to 1024"},
      {{.connections_per_cq = 0}, "link.connections_per_cq is 0; the valid range is 1 to 65536"},
      {{.retry_count = 8}, "link.retry_count is 8; the valid range is 0 to 7"},
      {{.rnr_retry_count = 8}, "link.rnr_retry_count is 8; the valid range is 0 to 7"},
      {{.ack_timeout = absl::Hours(1)}, "link.ack_timeout is 1h; the valid range is 8us to 1m"},
      {{.traffic_class = 256}, "link.traffic_class is 256; the valid range is 0 to 255"},
  };
  for (const auto& [link, text] : links) {
    EXPECT_TRUE(ServerRefuses({.link = link}, text));
    EXPECT_TRUE(ChannelRefuses({.link = link}, text));
  }
  EXPECT_TRUE(
      ServerRefuses({.poll = {.batch = 0}}, "poll.batch is 0; the valid range is 1 to 1024"));
  EXPECT_TRUE(ChannelRefuses({.poll = {.spin = absl::Seconds(2)}}, "poll.spin is 2s"));
}

TEST(WrongOptions, ServerOptionsAreNamed) {
  EXPECT_TRUE(ServerRefuses({.cores = {-1}}, "cores names CPU -1; this process may use "));
  EXPECT_TRUE(ServerRefuses({.cores = {100000}}, "cores names CPU 100000"));
  const int cpu = sched_getcpu();
  EXPECT_TRUE(ServerRefuses({.cores = {cpu, cpu}}, "twice"));
  EXPECT_TRUE(ServerRefuses({.threads = 0}, "threads is 0"));
  EXPECT_TRUE(ServerRefuses({.cores = {0}, .threads = 4}, "cores or threads, not both"));
  EXPECT_TRUE(ServerRefuses({.queue_depth = 65537}, "queue_depth is 65537"));
  EXPECT_TRUE(ServerRefuses({.max_unfinished_calls = 0}, "max_unfinished_calls is 0"));
  EXPECT_TRUE(ServerRefuses({.max_connections = 0}, "max_connections is 0"));
  EXPECT_TRUE(ServerRefuses({.backlog = 0}, "backlog is 0; the valid range is 1 to 65535"));
  EXPECT_TRUE(ServerRefuses({.shutdown_grace = absl::Seconds(-1)}, "shutdown_grace is -1s"));
}

TEST(WrongOptions, ChannelOptionsAreNamed) {
  EXPECT_TRUE(ChannelRefuses({.greeting = std::string(1025, 'g')}, "greeting.size() is 1025"));
  EXPECT_TRUE(ChannelRefuses({.connect_timeout = absl::InfiniteDuration()},
                             "connect_timeout is inf; the valid range is 1ms to 1h"));
  EXPECT_TRUE(ChannelRefuses({.queue_depth = 0}, "queue_depth is 0"));
  EXPECT_TRUE(ChannelRefuses({.max_backoff = absl::Milliseconds(1)}, "max_backoff is 1ms"));
}

TEST(WrongOptions, GreetingMustFitTheAgreedSlot) {
  const Server server = Must(Server::Start("shm://127.0.0.1:0", {}, {.link = {.slot_size = 256}}));
  EXPECT_TRUE(Is(Channel::Connect(server.address(), {.greeting = std::string(300, 'g')}), kInvalid,
                 "the greeting is 300 bytes"));
}

TEST(WrongOptions, AddressesAreQuoted) {
  EXPECT_TRUE(Is(Server::Start("localhost", {}), kInvalid, "invalid address \"localhost\""));
  EXPECT_TRUE(Is(Channel::Connect("127.0.0.1:0"), kInvalid, "from 1 to 65535"));
}

TEST(WrongOptions, ServicesMustExistAndDiffer) {
  ProbeService service;
  EXPECT_TRUE(Is(Server::Start("127.0.0.1:0", {nullptr}), kInvalid, "null"));
  EXPECT_TRUE(Is(Server::Start("127.0.0.1:0", {&service, &service}), kInvalid,
                 "darpc.test.Probe is given twice"));
}

}  // namespace
}  // namespace darpc::test
