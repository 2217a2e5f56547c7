// Names with several addresses. It is a program of its own, since it replaces getaddrinfo.

#include <dlfcn.h>
#include <netdb.h>

#include <array>
#include <string>
#include <vector>

#include "tests/support/channel_statistics.h"
#include "tests/support/checks.h"
#include "tests/support/probe_service.h"

namespace darpc::test {
namespace {

// The last element holds the addresses of fleet.test. A lookup may outlast the test.
Record<std::vector<std::string>>& Zone() {
  static auto& zone = *new Record<std::vector<std::string>>;
  return zone;
}

}  // namespace
}  // namespace darpc::test

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* hints,
                           addrinfo** found) {
  const auto real = reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"));
  if (std::string_view(host) != "fleet.test" || (hints->ai_flags & AI_NUMERICHOST) != 0)
    return real(host, service, hints, found);
  const std::vector<std::string> ips = darpc::test::Zone().items().back();
  for (const std::string& ip : ips) {
    if (const int error = real(ip.c_str(), service, hints, found); error != 0) return error;
    found = &(*found)->ai_next;
  }
  return ips.empty() ? EAI_AGAIN : 0;
}

namespace darpc::test {
namespace {

TEST(Names, EachAddressOfANameIsAServerAndTheNameIsLookedUpAgain) {
  std::array<ProbeService, 3> services;
  std::vector<Server> servers;
  std::string port = "0";
  for (ProbeService& service : services) {
    const std::string address = "tcp://127.0.0." + std::to_string(21 + servers.size()) + ":" + port;
    port = std::to_string(servers.emplace_back(Must(Server::Start(address, {&service}))).port());
  }
  Zone().Add({"127.0.0.22", "127.0.0.21"});
  const Channel channel = Must(
      Channel::Connect("tcp://fleet.test:" + port, {.connect_timeout = kWaitLimit,
                                                    .balancing = Balancing::kRoundRobin,
                                                    .resolve_interval = absl::Milliseconds(20)}));
  const auto shares_of_six_calls = [&] {
    std::array<int, 3> shares = {};
    for (size_t i = 0; i < shares.size(); ++i) shares[i] -= services[i].runs();
    for (int i = 0; i < 6; ++i) EXPECT_TRUE(IsOk(ProbeRpc::Stub(channel).Echo({}).Get()));
    for (size_t i = 0; i < shares.size(); ++i) shares[i] += services[i].runs();
    return shares;
  };
  EXPECT_TRUE(Eventually([&] { return shares_of_six_calls() == std::array{3, 3, 0}; }));
  Zone().Add({"127.0.0.23", "127.0.0.22"});
  EXPECT_TRUE(Eventually([&] { return shares_of_six_calls() == std::array{0, 3, 3}; }));

  Zone().Add({});
  absl::SleepFor(absl::Milliseconds(100));  // So that some lookups fail.
  EXPECT_EQ(shares_of_six_calls(), (std::array{0, 3, 3}));
  Zone().Add({"127.0.0.23"});
  EXPECT_TRUE(Eventually([&] { return shares_of_six_calls() == std::array{0, 0, 6}; }));
  EXPECT_EQ(SeenBy(channel, servers[2].address()).state(), ClientStatistics::READY);
}

TEST(Names, OldAndNewClientsAgreeOnKeysAfterANameHasShrunkToOneAddress) {
  std::array<ProbeService, 2> services;
  const Server named = Must(Server::Start("tcp://127.0.0.21:0", {&services[0]}));
  const Server other = Must(Server::Start("tcp://127.0.0.1:0", {&services[1]}));
  const auto connect = [&] {
    return Must(Channel::Connect(
        "tcp://fleet.test:" + std::to_string(named.port()) + "," + other.address(),
        {.connect_timeout = kWaitLimit, .resolve_interval = absl::Milliseconds(20)}));
  };
  const auto owners = [&](const Channel& channel) {
    std::string letters;
    for (int key = 0; key < 64; ++key) {
      const int runs = services[0].runs();
      EXPECT_TRUE(
          IsOk(ProbeRpc::Stub(channel).Echo({}, {.routing_key = std::to_string(key)}).Get()));
      letters += services[0].runs() > runs ? 'n' : 'o';
    }
    return letters;
  };
  Zone().Add({"127.0.0.21", "127.0.0.22"});
  const Channel old = connect();
  Zone().Add({"127.0.0.21"});
  const Channel fresh = connect();
  for (const Channel& channel : {old, fresh})
    ASSERT_TRUE(Eventually([&] { return ServersIn(ClientStatistics::READY, channel) == 2; }));
  EXPECT_TRUE(Eventually([&] { return owners(old) == owners(fresh); }));
}

}  // namespace
}  // namespace darpc::test
