// Checks random concurrent operations from several clients against the model.

#include "tests/namenode/server/model.h"

#include <algorithm>
#include <array>
#include <latch>
#include <numeric>
#include <thread>

#include "rapidcheck.h"

namespace namenode {
namespace {

constexpr size_t kClients = 4;

using Round = std::array<Operation, kClients>;
using Outcomes = std::array<absl::StatusCode, kClients>;

Outcomes RunAtOnce(const Round& round, const std::vector<BlockingClient>& callers) {
  Outcomes outcomes = {};
  std::latch start(kClients);
  std::array<std::jthread, kClients> threads;
  for (size_t i = 0; i < kClients; ++i) {
    threads[i] = std::jthread([&, i] {
      start.arrive_and_wait();
      outcomes[i] = round[i].Run(callers[i], "/top");
    });
  }
  threads = {};
  return outcomes;
}

// A path has one writer, so one of two concurrent replacements may be refused.
bool LostToAnotherWriter(const Round& round, const Outcomes& outcomes, size_t i) {
  const auto writes_there = [&](const Operation& operation) {
    return operation.kind == Operation::Kind::kReplace && operation.path == round[i].path;
  };
  return outcomes[i] == absl::StatusCode::kFailedPrecondition && writes_there(round[i]) &&
         std::ranges::count_if(round, writes_there) > 1;
}

// Whether the steps, one after another in some order, give those outcomes and that tree.
bool SomeOrderExplains(const Round& round, const Outcomes& outcomes, const Listing& before,
                       const Listing& after) {
  std::array<size_t, kClients> order = {};
  std::iota(order.begin(), order.end(), 0);
  do {
    Listing model = before;
    const auto agrees = [&](size_t i) {
      return LostToAnotherWriter(round, outcomes, i) || round[i].Run(model) == outcomes[i];
    };
    if (std::ranges::all_of(order, agrees) && model == after) return true;
  } while (std::ranges::next_permutation(order).found);
  return false;
}

class ModelTest : public OnEachStore {};
NAMENODE_ON_EVERY_STORE(ModelTest);

TEST_P(ModelTest, ConcurrentOperationsAgreeWithSomeOrderOfThem) {
  Start();
  std::vector<BlockingClient> callers;
  while (callers.size() < kClients) callers.emplace_back(address());
  EXPECT_TRUE(rc::check([&] {
    client_->Remove("/top", /*recursive=*/true).IgnoreError();
    RC_ASSERT(client_->Mkdir("/top").ok());
    Listing tree;
    for (int rounds = *rc::gen::inRange(1, 30); rounds > 0; --rounds) {
      Round round;
      for (Operation& operation : round) {
        operation =
            Operation::From(*rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, 1 << 30)));
        RC_LOG() << operation << '\n';
      }
      const Outcomes outcomes = RunAtOnce(round, callers);
      const Listing before = std::exchange(tree, client_->ListAll("/top"));
      RC_ASSERT(SomeOrderExplains(round, outcomes, before, tree));
    }
  }));
}

}  // namespace
}  // namespace namenode
