// Fair turns and shedding, in a Sandbox's simulated time.

#include <array>

#include "darpc/statistics.h"
#include "darpc/task.h"
#include "darpc/testing.h"
#include "darpc/v1/statistics.darpc.h"
#include "gtest/gtest.h"
#include "tests/support/channel_statistics.h"
#include "tests/support/checks.h"
#include "tests/support/probe_service.h"

namespace darpc::test {
namespace {

// A call of Script keeps the core for as many microseconds as its number.
class Overload : public ::testing::Test {
 protected:
  enum class Place { kHandler, kPostedTask, kCoroutine, kNestedCoroutine };

  static Task<> WorkLater(Core core, std::function<void()> work) {
    Future<> pause = core.Run([] {});
    const absl::Status status = co_await pause;
    work();
    co_return status;
  }

  static Task<> AwaitWork(Core core, std::function<void()> work) {
    Task<> child = WorkLater(core, std::move(work));
    co_return co_await child;
  }

  Overload() {
    service_.SetScript([this](Context& context, const Note& request, Note&) {
      const auto work = [this, time = absl::Microseconds(request.number())] { Elapse(time); };
      if (works_in_ == Place::kPostedTask) return context.AnswerWith(context.core().Run(work));
      if (works_in_ == Place::kCoroutine)
        return context.AnswerWith(WorkLater(context.core(), work));
      if (works_in_ == Place::kNestedCoroutine)
        return context.AnswerWith(AwaitWork(context.core(), work));
      work();
      return absl::OkStatus();
    });
  }

  void Elapse(absl::Duration time) {
    sandbox_.Advance(time);
    now_ += time;
    while_working_();
  }

  ProbeRpc::Stub Connect() {
    return ProbeRpc::Stub(Must(sandbox_.Connect(address_, channel_options_)));
  }

  // Offers `percent` of the capacity for a second, and returns the share of it that ended in
  // replies.
  double Goodput(int clients, int work_us, int percent) {
    std::vector<ProbeRpc::Stub> stubs;
    while (std::ssize(stubs) < clients) stubs.push_back(Connect());
    return GoodputOf(stubs, work_us, percent);
  }

  double GoodputOf(const std::vector<ProbeRpc::Stub>& stubs, int work_us, int percent) {
    constexpr absl::Duration kRun = absl::Seconds(1);
    const absl::Duration start = now_;
    const absl::Duration gap = absl::Microseconds(work_us) * 100 / percent;
    int64_t sent = 0;
    int good = 0;
    while_working_ = [&] {
      beside_the_load_();
      for (; gap * sent <= now_ - start && now_ - start < kRun; ++sent) {
        stubs[sent % stubs.size()]
            .Script(Numbered(work_us), {.timeout = absl::Milliseconds(100)})
            .Then([&](const absl::StatusOr<Note>& reply) {
              good += reply.ok() ? 1 : 0;
              if (!IsShed(reply)) return;
              ++shed_;
              EXPECT_FALSE(MayHaveRun(reply.status()));
            });
      }
    };
    while (now_ - start < kRun) {
      Elapse(gap);  // The server is idle, which lowers the result.
      sandbox_.Settle();
    }
    while_working_ = [] {};
    const double goodput = absl::FDivDuration(good * absl::Microseconds(work_us), now_ - start);
    sandbox_.Advance(absl::Milliseconds(100));  // The calls that wait for a retry refer to `good`.
    return goodput;
  }

  v1::MethodStatistics ScriptStatistics() {
    const v1::StatisticsRpc::Stub stub(Must(sandbox_.Connect(address_)));
    const v1::ServerStatistics statistics = Must(stub.Get({}).Get());
    return *std::ranges::find(statistics.methods(), "darpc.test.Probe/Script",
                              &v1::MethodStatistics::name);
  }

  ProbeService service_;
  ChannelOptions channel_options_;
  absl::Duration now_;
  std::function<void()> while_working_ = [] {};
  std::function<void()> beside_the_load_ = [] {};
  Place works_in_ = Place::kHandler;
  int shed_ = 0;
  darpc::testing::Sandbox sandbox_;
  const std::string address_ = Must(sandbox_.Serve({&service_}));
};

TEST_F(Overload, NearlyAllOfTheCoresTimeGoesToCallsThatMeetTheirDeadlines) {
  for (const int clients : {1, 40, 400}) {
    for (const int percent : {120, 200, 1000}) {
      EXPECT_GE(Goodput(clients, /*work_us=*/1000, percent), 0.95)
          << clients << " clients, " << percent << "%";
    }
  }
}

TEST_F(Overload, HandlersThatTakeMuchOfTheDeadlineAreShedInTimeToo) {
  EXPECT_GE(Goodput(/*clients=*/4, /*work_us=*/20'000, /*percent=*/300), 0.85);
}

TEST_F(Overload, HandlersThatWorkLaterOnTheirCoreAreShedToo) {
  for (const Place place : {Place::kPostedTask, Place::kCoroutine}) {
    works_in_ = place;
    EXPECT_GE(Goodput(/*clients=*/4, /*work_us=*/1000, /*percent=*/200), 0.9);
  }
}

TEST_F(Overload, CoroutinesOfManyClientsAreShedButNotThoseOfAQuietClient) {
  works_in_ = Place::kCoroutine;
  for (const int clients : {40, 400}) {
    const ProbeRpc::Stub quiet = Connect();
    int answered = 0;
    int sent = 0;
    beside_the_load_ = [&, start = now_] {
      if (now_ - start < (sent + 1) * absl::Milliseconds(100)) return;
      ++sent;
      quiet.Script(Numbered(1000), {.timeout = absl::Milliseconds(100)})
          .Then([&](const absl::StatusOr<Note>& reply) { answered += reply.ok() ? 1 : 0; });
    };
    EXPECT_GE(Goodput(clients, /*work_us=*/1000, /*percent=*/300), 0.9) << clients << " clients";
    if (clients == 40) {
      EXPECT_GE(sent, 9);
      EXPECT_EQ(answered, sent);
    }
  }
}

TEST_F(Overload, QuietClientsCoroutineIsNeitherShedNorLeftBehindThoseOfBusyClients) {
  works_in_ = Place::kCoroutine;
  const ProbeRpc::Stub quiet = Connect();
  const std::array busy = {Connect(), Connect(), Connect(), Connect()};
  for (int i = 0; i < 1000; ++i) busy[i % busy.size()].Script(Numbered(1000)).Detach();
  absl::Duration waited = absl::InfiniteDuration();
  while_working_ = [&] {
    if (now_ != absl::Milliseconds(200)) return;
    quiet.Script(Numbered(1), {.timeout = absl::Milliseconds(100)})
        .Then([&](const absl::StatusOr<Note>& reply) {
          if (reply.ok()) waited = now_ - absl::Milliseconds(200);
        });
  };
  sandbox_.Settle();
  EXPECT_LT(waited, absl::Milliseconds(10));
}

TEST_F(Overload, CallThatExpiresBehindASlowHandlerOfItsBatchNeverStarts) {
  const Channel channel = Must(sandbox_.Connect(address_));
  const ProbeRpc::Stub stub(channel);
  std::vector<Future<Note>> calls;
  {
    const Batch batch(channel);
    calls.push_back(stub.Script(Numbered(50'000)));
    calls.push_back(stub.Script(Numbered(0), {.timeout = absl::Milliseconds(50)}));
    calls.push_back(stub.Script(Numbered(0), {.timeout = absl::Seconds(1)}));
  }
  EXPECT_TRUE(Is(calls[1].Get(), Code::kDeadlineExceeded));
  EXPECT_TRUE(IsOk(calls[2].Get()));
  EXPECT_EQ(service_.runs(), 2);
}

TEST_F(Overload, CallsThatWaitInTheClientsQueueAreShedThere) {
  EXPECT_GE(Goodput(/*clients=*/1, /*work_us=*/100, /*percent=*/200), 0.95);
}

TEST_F(Overload, StatisticsShowTheShedCallsAndTheQueueingDelay) {
  channel_options_.retry.max_retries = 0;  // Each refusal then reaches the caller.
  Goodput(/*clients=*/4, /*work_us=*/1000, /*percent=*/140);
  const v1::MethodStatistics method = ScriptStatistics();
  EXPECT_GT(shed_, 300);
  EXPECT_NEAR(method.shed(), shed_, 5);  // A few refusals arrive after their deadlines.
  EXPECT_GT(Quantile(method.queue_delay(), 0.5), absl::Milliseconds(10));
  EXPECT_LT(Quantile(method.queue_delay(), 0.5), absl::Milliseconds(100));
}

TEST_F(Overload, ShedCallsAreRetriedByDefaultButOnlyWithinTheBudget) {
  const Channel channel = Must(sandbox_.Connect(address_));
  EXPECT_GE(GoodputOf({ProbeRpc::Stub(channel)}, /*work_us=*/1000, /*percent=*/140), 0.95);
  const uint64_t retries = Total(&ClientStatistics::Method::retries, channel);
  EXPECT_GT(retries, 50);
  EXPECT_LE(retries, 100 + service_.runs() / 10);
}

TEST_F(Overload, ClientShedsMostOfAFloodItselfAndStopsWhenTheFloodDoes) {
  const ProbeRpc::Stub stub = Connect();
  GoodputOf({stub}, /*work_us=*/1000, /*percent=*/1000);
  EXPECT_GT(shed_, 8000);
  EXPECT_LT(ScriptStatistics().shed(), 2500);
  EXPECT_TRUE(IsOk(stub.Script(Numbered(1000), {.timeout = absl::Seconds(1)}).Get()));
  sandbox_.Advance(absl::Seconds(1));
  for (int i = 0; i < 50; ++i)
    EXPECT_TRUE(IsOk(stub.Script(Numbered(1000), {.timeout = absl::Milliseconds(100)}).Get()));
}

TEST_F(Overload, BurstThatFitsItsDeadlineIsNotShed) {
  const ProbeRpc::Stub stub = Connect();
  std::vector<Future<Note>> calls(95);
  for (Future<Note>& call : calls)
    call = stub.Script(Numbered(1000), {.timeout = absl::Milliseconds(100)});
  for (Future<Note>& call : calls) EXPECT_TRUE(IsOk(call.Get()));
}

TEST_F(Overload, CallsWithoutADeadlineAreNeitherShedNorStarved) {
  const ProbeRpc::Stub stub = Connect();
  std::vector<absl::Duration> answered;
  for (int i = 0; i < 100; ++i) {
    stub.Script(Numbered(1000)).Then([&](const absl::StatusOr<Note>& reply) {
      EXPECT_TRUE(IsOk(reply));
      answered.push_back(now_);
    });
  }
  Goodput(/*clients=*/3, /*work_us=*/1000, /*percent=*/1000);
  ASSERT_EQ(answered.size(), 100);
  EXPECT_LT(answered.back(), absl::Milliseconds(450));  // It has had a quarter of the core.
}

TEST_F(Overload, ConnectionsGetEqualTimeAndNotEqualCalls) {
  constexpr std::array<int, 2> kWork = {100, 4000};
  for (const Place place : {Place::kHandler, Place::kCoroutine, Place::kNestedCoroutine}) {
    works_in_ = place;
    const absl::Duration end = now_ + absl::Milliseconds(200);
    std::array<int, 2> done_in_time = {};
    const std::array stubs = {Connect(), Connect()};
    for (size_t client = 0; client < kWork.size(); ++client) {
      for (int i = 0; i < 2000; ++i) {
        stubs[client]
            .Script(Numbered(kWork[client]))
            .Then([&, client](const absl::StatusOr<Note>&) {
              if (now_ <= end) done_in_time[client] += kWork[client];
            });
      }
    }
    sandbox_.Settle();
    EXPECT_NEAR(done_in_time[0], 100'000, 5000);
    EXPECT_NEAR(done_in_time[1], 100'000, 5000);
  }
}

}  // namespace
}  // namespace darpc::test
