// Channels to several server processes, which are killed, frozen and added.

#include "examples/cache/cache.h"
#include "examples/cache/client.h"
#include "tests/support/bytes.h"
#include "tests/support/channel_statistics.h"
#include "tests/support/network_test.h"
#include "tests/transports/process/peer.h"

namespace darpc::test {
namespace {

struct Member {
  Member(const std::string& role, const Network& network) : process(role, network.AddressOf(0)) {}

  PeerProcess process;
  const std::string address = process.ReadLine();
};

class FailingFleet : public NetworkTest {
 protected:
  void AwaitReady(int servers) {
    EXPECT_TRUE(
        Eventually([&] { return ServersIn(ClientStatistics::READY, *channel_) == servers; }));
  }

  // Stores and fetches a new value for each of the keys, and returns whether every step succeeded.
  // A value that is fetched must be right in any case.
  bool CacheWorks(size_t keys) {
    const cache::Client client(*channel_);
    std::vector<std::string> values;
    std::vector<Future<cache::PutReply>> puts;
    for (size_t key = 0; key < keys; ++key) {
      values.push_back(Pattern(key == 0 ? cache::Cache::kLargestValue : (64 << 10) + key, ++seed_));
      puts.push_back(client.Put(KeyOf(key), Holding(values.back())));
    }
    bool works = true;
    for (auto& put : puts) works &= put.Get().ok();
    for (size_t key = 0; key < keys && works; ++key) {
      const absl::StatusOr<Buffer> value = client.Get(KeyOf(key), kWaitLimit).Get();
      EXPECT_TRUE(!value.ok() || value->text() == values[key]) << key;
      works = value.ok();
    }
    ++round_;
    return works;
  }

 private:
  std::string KeyOf(size_t key) const { return std::to_string(round_) + "/" + std::to_string(key); }

  unsigned seed_ = 0;
  int round_ = 0;
};
DARPC_INSTANTIATE(FailingFleet, Networks());

// The connect timeout is longer than the test may take.
TEST_P(FailingFleet, ConnectUsesTheSecondServerWhileTheFirstIsFrozen) {
  const Member frozen("serve", GetParam());
  frozen.process.Pause();
  Serve();
  channel_options_.connect_timeout = absl::Hours(1);
  const Channel channel =
      Must(Channel::Connect(frozen.address + "," + server_->address(), channel_options_));
  EXPECT_TRUE(Echoes(channel));
  EXPECT_EQ(SeenBy(channel, frozen.address).state(), ClientStatistics::CONNECTING);
}

TEST_P(FailingFleet, CallsLeaveAFrozenServerAfterThreeDeadlinesAndReturnWhenItThaws) {
  const Member first("serve", GetParam());
  Serve();
  channel_ = Must(Channel::Connect(first.address + "," + server_->address(), channel_options_));
  AwaitReady(2);
  first.process.Pause();
  const ProbeRpc::Stub stub(*channel_);
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(
        Is(stub.Echo({}, {.timeout = absl::Milliseconds(100)}).Get(), Code::kDeadlineExceeded));
  }
  EXPECT_EQ(SeenBy(*channel_, first.address).state(), ClientStatistics::SET_ASIDE);
  EXPECT_TRUE(Eventually([&] { return stub.Echo({}, {.timeout = absl::Seconds(1)}).Get().ok(); }));
  EXPECT_GT(service_.runs(), 0);
  first.process.Resume();
  EXPECT_TRUE(Eventually(
      [&] { return Echoes(*channel_) && ServersIn(ClientStatistics::READY, *channel_) == 2; }));
}

TEST_P(FailingFleet, CacheExampleWorksWhileServersAreKilledFrozenAndAdded) {
  constexpr size_t kKeys = 12;
  Member killed("serve-cache", GetParam());
  const Member frozen("serve-cache", GetParam());
  const Member steady("serve-cache", GetParam());
  channel_options_.liveness_timeout = absl::Seconds(3);
  channel_ = Must(Channel::Connect(killed.address + "," + frozen.address + "," + steady.address,
                                   channel_options_));
  AwaitReady(3);
  const auto works = [&] { return Eventually([&] { return CacheWorks(kKeys); }); };
  const auto has_values = [&](const Member& member) {
    return SeenBy(*channel_, member.address).bulk_bytes_received() > 0;
  };
  EXPECT_TRUE(works());
  killed.process.Kill();
  EXPECT_TRUE(works());
  frozen.process.Pause();
  EXPECT_TRUE(works());

  const Member added("serve-cache", GetParam());
  ASSERT_TRUE(
      IsOk(channel_->SetAddresses(frozen.address + "," + steady.address + "," + added.address)));
  frozen.process.Resume();
  EXPECT_TRUE(Eventually([&] { return CacheWorks(kKeys) && has_values(added); }));
}

}  // namespace
}  // namespace darpc::test
