// Clients work while servers are killed, frozen, wiped and cut off, and PostgreSQL restarts.
//
// A seed fixes the order of the faults, their victims and the clients' choices, but not the timing.
// DARPC_CHAOS_SEED chooses it, and DARPC_CHAOS_ROUNDS how often each fault occurs.

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <random>
#include <thread>

#include "gmock/gmock.h"
#include "tests/namenode/chaos/cluster.h"
#include "tests/namenode/chaos/model.h"

namespace namenode::chaos {
namespace {

using darpc::test::Eventually;

uint64_t FromEnvironment(const char* name) {
  const char* const text = std::getenv(name);
  return text != nullptr ? std::strtoull(text, nullptr, 10) : 1;
}

class ChaosTest : public testing::Test {
 protected:
  struct Fault {
    const char* name;
    std::function<void()> run;
  };

  // Some clients have both addresses. Others insist on one NameNode, so that a deposed leader would
  // have clients to mislead.
  void Start(bool fenced) {
    std::cout << "the seed is " << FromEnvironment("DARPC_CHAOS_SEED") << "\n";
    cluster_.emplace(fenced);
    ASSERT_TRUE(Eventually([this] { return Model::Prepare(Connect(cluster_->addresses())).ok(); }));
    for (int writer = 0; writer < Model::kWriters; ++writer)
      AddClient(cluster_->addresses(), writer);
    for (const Machine& namenode : cluster_->namenodes) AddClient(namenode.address(), std::nullopt);
  }

  static Client Connect(const std::string& addresses) {
    ClientOptions options = {.timeout = absl::Seconds(2)};
    options.channel.lazy = true;
    options.channel.poll.mode = darpc::Polling::kBlocking;
    options.channel.max_backoff = absl::Milliseconds(200);
    return Client::Connect(addresses, options).value();
  }

  void AddClient(const std::string& addresses, std::optional<int> writes_as) {
    clients_.emplace_back([=, this, seed = random_()](const std::stop_token& stop) {
      const Client client = Connect(addresses);
      for (std::mt19937_64 random(seed); !stop.stop_requested();
           absl::SleepFor(absl::Milliseconds(20))) {
        const Kind kind = kKinds[random() % kKinds.size()];
        const auto writer = static_cast<int>(random() % Model::kWriters);
        if (writes_as) model_.Write(client, *writes_as, kind);
        model_.Read(client, writer, kind);
      }
    });
  }

  void AwaitWrites() const {
    const uint64_t wanted = model_.acknowledged_writes() + 15;
    EXPECT_TRUE(Eventually([&] { return model_.acknowledged_writes() >= wanted; }));
  }

  Machine& AnyDatanode() { return cluster_->datanodes[random_() % cluster_->datanodes.size()]; }

  // The fault lasts until the store has taken writes in spite of it.
  Fault While(const char* name, bool hits_leader, const std::function<void(Machine&, bool)>& set) {
    return {name, [=, this] {
              Machine& victim = hits_leader ? cluster_->AwaitLeader() : AnyDatanode();
              set(victim, true);
              AwaitWrites();
              set(victim, false);
            }};
  }

  std::vector<Fault> AllFaults() {
    const auto set_dead = [](Machine& machine, bool dead) {
      dead ? machine.Kill() : machine.Start();
    };
    const auto set_wiped = [](Machine& machine, bool wiped) {
      wiped ? machine.Kill() : machine.Start();
      if (wiped) machine.Wipe();
    };
    const auto restart_database = [this] {
      cluster_->postgres.Crash();
      cluster_->postgres.Start();
    };
    const Fault kill_leader = While("the leader is killed", true, set_dead);
    const auto with_two_datanodes_dead = [this, kill_leader] {
      const size_t first = random_() % (cluster_->datanodes.size() - 1);
      for (const size_t i : {first, first + 1}) cluster_->datanodes[i].Kill();
      cluster_->datanodes[first].Wipe();
      kill_leader.run();
      for (const size_t i : {first, first + 1}) cluster_->datanodes[i].Start();
    };
    return {
        kill_leader,
        While("the leader is frozen", true, &Machine::SetFrozen),
        While("the leader is cut off", true, &Machine::SetCutOff),
        While("a datanode is killed", false, set_dead),
        While("a datanode is frozen", false, &Machine::SetFrozen),
        While("a datanode is cut off", false, &Machine::SetCutOff),
        While("a datanode is wiped", false, set_wiped),
        {"PostgreSQL crashes", restart_database},
        {"a datanode is wiped, and another and the leader are killed", with_two_datanodes_dead}};
  }

  std::mt19937_64 random_{FromEnvironment("DARPC_CHAOS_SEED")};
  Model model_;
  std::optional<Cluster> cluster_;
  std::vector<std::jthread> clients_;
};

TEST_F(ChaosTest, NothingAcknowledgedIsLostAndNothingStaleIsRead) {
  ASSERT_NO_FATAL_FAILURE(Start(/*fenced=*/true));
  std::vector<Fault> faults = AllFaults();
  for (uint64_t round = 0; round < FromEnvironment("DARPC_CHAOS_ROUNDS"); ++round) {
    std::ranges::shuffle(faults, random_);
    for (const Fault& fault : faults) {
      AwaitWrites();
      std::cout << "after " << model_.acknowledged_writes() << " writes, " << fault.name << "\n";
      fault.run();
      cluster_->AwaitRepaired();
      ASSERT_THAT(model_.violations(), testing::IsEmpty());
      ASSERT_FALSE(HasFailure());
    }
  }
  clients_.clear();

  const Client client = Connect(cluster_->addresses());
  for (int writer = 0; writer < Model::kWriters; ++writer) {
    for (const Kind kind : kKinds)
      EXPECT_TRUE(Eventually([&] { return model_.Read(client, writer, kind); }));
  }
  EXPECT_THAT(model_.violations(), testing::IsEmpty());
  cluster_->AwaitRepaired();
  EXPECT_EQ(cluster_->RunFs({"fsck", "--verify"}), 0);
}

TEST_F(ChaosTest, WithoutFencingAFrozenLeaderServesStaleData) {
  ASSERT_NO_FATAL_FAILURE(Start(/*fenced=*/false));
  AwaitWrites();
  While("the leader is frozen", true, &Machine::SetFrozen).run();
  EXPECT_TRUE(Eventually([this] {
    return testing::Value(model_.violations(), testing::Contains(testing::HasSubstr("is stale")));
  }));
}

}  // namespace
}  // namespace namenode::chaos
