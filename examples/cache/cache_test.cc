// A service's unit tests need no network, no thread and no sleep.

#include "cache.h"

#include <darpc/testing.h>
#include <gtest/gtest.h>

#include "client.h"

namespace cache {
namespace {

constexpr int kCores = 4;

darpc::Buffer Value(const std::string& text) { return darpc::Buffer::FromString(text); }

class CacheTest : public testing::Test {
 protected:
  Client On(int core) {
    return Client(
        sandbox_.Connect(address_, {.server_core = core, .default_timeout = absl::Seconds(1)})
            .value());
  }

  std::string Get(const std::string& key, int core = 0) {
    const absl::StatusOr<darpc::Buffer> value = On(core).Get(key, absl::Seconds(1)).Get();
    return absl::IsNotFound(value.status()) ? "(none)" : std::string(value.value().text());
  }

  Cache cache_;
  darpc::testing::Sandbox sandbox_;
  const std::string address_ = sandbox_.Serve({&cache_}, {.threads = kCores}).value();
};

TEST_F(CacheTest, HandlerCanBeCalledAsAFunction) {
  darpc::testing::TestContext context(
      {.attachments = {{Value("red")}}, .cores = kCores, .sandbox = &sandbox_});
  PutRequest request;
  request.set_key("colour");
  PutReply reply;
  EXPECT_TRUE(context.Outcome(cache_.Put(context, request, reply)).Get().ok());
  EXPECT_EQ(Get("colour"), "red");
}

TEST_F(CacheTest, EveryCoreFindsAKey) {
  ASSERT_TRUE(On(0).Put("colour", Value("red")).Get().ok());
  for (int core = 0; core < kCores; ++core) EXPECT_EQ(Get("colour", core), "red");
  EXPECT_EQ(Get("shape"), "(none)");
}

TEST_F(CacheTest, EntryExpiresUnlessItIsOverwritten) {
  ASSERT_TRUE(On(0).Put("brief", Value("1"), 60).Get().ok());
  ASSERT_TRUE(On(0).Put("renewed", Value("1"), 60).Get().ok());
  sandbox_.Advance(absl::Seconds(59));
  EXPECT_EQ(Get("brief"), "1");
  ASSERT_TRUE(On(0).Put("renewed", Value("2")).Get().ok());
  sandbox_.Advance(absl::Seconds(1));
  EXPECT_EQ(Get("brief"), "(none)");
  EXPECT_EQ(Get("renewed"), "2");
}

TEST_F(CacheTest, PutWhoseReplyIsLostHasStillHappened) {
  sandbox_.DropNextReply();
  auto put = On(0).Put("colour", Value("red"));
  sandbox_.Advance(absl::Seconds(1));
  EXPECT_TRUE(absl::IsDeadlineExceeded(put.Get().status()));
  EXPECT_EQ(Get("colour"), "red");
}

TEST(ShardTest, EvictsTheEntryThatWasUsedLongestAgo) {
  const darpc::Buffer large = darpc::Buffer::Allocate(Shard::kCapacity / 3).value();
  Shard shard;
  shard.Put("a", large, {});
  shard.Put("b", large, {});
  EXPECT_TRUE(shard.Get("a").ok());
  shard.Put("c", large, {});
  EXPECT_TRUE(shard.Get("a").ok());
  EXPECT_FALSE(shard.Get("b").ok());
}

}  // namespace
}  // namespace cache
