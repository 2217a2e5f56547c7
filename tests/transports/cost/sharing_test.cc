// Counts the cache lines that two server cores both write, once their traffic is steady.

#include <algorithm>
#include <array>
#include <utility>

#include "tests/support/bytes.h"
#include "tests/support/network_test.h"
#include "tests/support/simulated_network.h"
#include "tests/transports/cost/write_recorder.h"

namespace darpc::test {
namespace {

constexpr size_t kLargeSize = 600'000;
constexpr size_t kPipelinedSize = 20'000;
constexpr uint64_t kStopRecording = 1000;

template <typename Code>
CacheLines LinesWrittenBy(Code code) {
  CacheLines lines;
  RecordWrites(&lines);
  code();
  RecordWrites(nullptr);
  return lines;
}

// It echoes the request, moves each attachment to or from a fresh buffer of the pool, and records
// its core's writes.
struct BulkEcho final : OtherRpc::Service {
  absl::Status Next(Context& context, const Note& request, Note& reply) override {
    reply = request;
    // `Core::Run` would not do for this, because it writes to its caller's memory.
    RecordWrites(request.number() == kStopRecording ? nullptr : &lines[context.core().index()]);
    for (const Region& region : context.attachments()) {
      const Buffer local = Must(Buffer::Allocate(region.size()));
      Future<> moved =
          region.access() == Access::kRead ? region.Read(0, local) : region.Write(0, local);
      if (const absl::Status status = co_await moved; !status.ok()) co_return status;
    }
    co_return absl::OkStatus();
  }

  std::array<CacheLines, 2> lines;
};

class TwoCores : public NetworkTest {
 protected:
  static void Work(const Channel& channel, std::span<const Attachment> attachments) {
    const OtherRpc::Stub stub(channel);
    for (int i = 0; i < 3; ++i) {
      EXPECT_TRUE(IsOk(stub.Next({}).Get()));
      EXPECT_TRUE(IsOk(stub.Next(Numbered(i, std::string(kLargeSize, 'x'))).Get()));
      EXPECT_TRUE(IsOk(stub.Next({}, {.attachments = attachments}).Get()));
    }
    const Attachment small = {Blank(kPipelinedSize), Access::kWrite};
    std::vector<Future<Note>> pipelined(64);
    {
      const Batch batch(channel);
      for (Future<Note>& call : pipelined) call = stub.Next({}, {.attachments = {&small, 1}});
    }
    for (Future<Note>& call : pipelined) EXPECT_TRUE(IsOk(call.Get()));
    EXPECT_TRUE(IsOk(stub.Next(Numbered(kStopRecording)).Get()));
  }

  BulkEcho echo_;
};
DARPC_INSTANTIATE(TwoCores,
                  (std::vector{
                      SimulatedNetwork(simnic::Profile::kMlx5),
                      Network{.name = "Shm", .transport = Transport::kShm, .host = "127.0.0.1"}}));

TEST_P(TwoCores, WriteNoCommonCacheLineForSmallCallsLargeMessagesOrTransfers) {
  if (LinesWrittenBy(PinnedMemoryInUse).empty()) GTEST_SKIP() << "a shared library cannot be seen";
  const CacheLines of_simulation = LinesWrittenBy(simnic::GetCounters);
  server_options_.threads = 2;
  server_ = Must(Server::Start(GetParam().AddressOf(0), {&echo_}, server_options_));
  std::vector<Channel> channels;
  for (const int core : {0, 1}) {
    ASSERT_TRUE(IsOk(server_->cores()[core].Run(UseOwnArena).Get()));
    channel_options_.server_core = core;
    channels.push_back(Must(Connect()));
  }
  const std::array<Attachment, 2> attachments = {
      {{Blank(kLargeSize)}, {Blank(kLargeSize), Access::kWrite}}};

  // The first rounds make the pools grow, which does take shared locks.
  CacheLines shared;
  EXPECT_TRUE(Eventually([&] {
    std::array<CacheLines, 2> lines;
    for (const int core : {0, 1}) {
      Work(channels[core], attachments);
      lines[core] = Must(
          server_->cores()[core].Run([&] { return std::exchange(echo_.lines[core], {}); }).Get());
      EXPECT_GT(lines[core].size(), of_simulation.size());
    }
    shared.clear();
    std::ranges::copy_if(lines[0], std::inserter(shared, shared.end()), [&](uintptr_t line) {
      return lines[1].contains(line) && !of_simulation.contains(line);
    });
    return shared.empty();
  })) << shared.size()
      << " cache lines are shared";
}

TEST(WriteRecorder, SeesAStoreAndAnAtomicUpdate) {
  if (!kRecordsEveryWrite) GTEST_SKIP() << "only ThreadSanitizer's build reports stores";
  struct alignas(64) {
    uint64_t plain = 0;
    alignas(64) std::atomic<uint64_t> atomic = 0;
  } counts;
  const CacheLines lines = LinesWrittenBy([&] {
    ++counts.plain;
    ++counts.atomic;
  });
  EXPECT_TRUE(lines.contains(reinterpret_cast<uintptr_t>(&counts.plain)));
  EXPECT_TRUE(lines.contains(reinterpret_cast<uintptr_t>(&counts.atomic)));
}

}  // namespace
}  // namespace darpc::test
