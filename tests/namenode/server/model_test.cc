// Random operations from several clients at once, against the model.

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

using Round = std::array<Step, kClients>;
using Outcomes = std::array<absl::StatusCode, kClients>;

Outcomes RunAtOnce(const Round& round, const std::vector<Caller>& callers) {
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

// A path has one writer, so of two that meet, one may be refused.
bool LostToAnotherWriter(const Round& round, const Outcomes& outcomes, size_t i) {
  const auto writes_there = [&](const Step& step) {
    return step.kind == Step::Kind::kReplace && step.path == round[i].path;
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

class Model : public EitherWay {};
DARPC_EITHER_WAY(Model);

TEST_P(Model, ConcurrentOperationsAgreeWithSomeOrderOfThem) {
  Start();
  std::vector<Caller> callers;
  while (callers.size() < kClients) callers.emplace_back(address());
  EXPECT_TRUE(rc::check([&] {
    caller_->Remove("/top", /*recursive=*/true).IgnoreError();
    RC_ASSERT(caller_->Mkdir("/top").ok());
    Listing tree;
    for (int rounds = *rc::gen::inRange(1, 30); rounds > 0; --rounds) {
      Round round;
      for (Step& step : round) {
        step = Step::From(*rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, 1 << 30)));
        RC_LOG() << step << '\n';
      }
      const Outcomes outcomes = RunAtOnce(round, callers);
      const Listing before = std::exchange(tree, caller_->ListAll("/top"));
      RC_ASSERT(SomeOrderExplains(round, outcomes, before, tree));
    }
  }));
}

}  // namespace
}  // namespace namenode
