#pragma once

#include <optional>
#include <string>

#include "gtest/gtest.h"
#include "tests/support/checks.h"
#include "tests/support/epoll_thread.h"
#include "tests/support/network.h"
#include "tests/support/probe_service.h"
#include "tests/support/waiting.h"

namespace darpc::test {

// A server and a channel on the Network that is the test's parameter. A test changes the options,
// then calls `Start`, or `Serve` and `Connect`.
class NetworkTest : public testing::TestWithParam<Network> {
 protected:
  NetworkTest();
  void TearDown() override;

  static bool speaks_grpc() { return GetParam().protocol == Protocol::kGrpc; }

  // Starts `server_`, in place of any other.
  void Serve(int port = 0);

  absl::StatusOr<Channel> Connect() const;

  // Calls `Serve` and `Connect`, and sets `channel_` and `stub_`.
  void Start();

  // Drops `stub_` and `channel_`.
  void Disconnect();

  // Destroys `server_` without grace, and returns the port that it had.
  int StopServer();

  // Makes one Echo call and checks its reply.
  static testing::AssertionResult Echoes(const Channel& channel, uint64_t number = 1);

  // Sends `count` numbered calls with `depth` in flight, and returns how many came back right.
  static int Pipeline(const Channel& channel, int count, int depth, uint64_t first = 0);

  // Keeps the server's core inside a handler until `release` is raised, with nobody polling in its
  // place, as if the server were paused. Returns once it is inside.
  Future<Note> FreezeCore(const Signal& release);

  std::optional<Poller> poller_;
  std::optional<EpollThread> epoll_thread_;
  ServerOptions server_options_;
  ChannelOptions channel_options_;
  ProbeService service_;
  std::optional<Server> server_;
  std::optional<Channel> channel_;
  std::optional<ProbeRpc::Stub> stub_;
};

#define DARPC_INSTANTIATE(suite, networks)                         \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::ValuesIn(networks), \
                           testing::PrintToStringParamName())

}  // namespace darpc::test
