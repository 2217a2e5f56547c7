// A service's unit tests need no network, no thread and no sleep.

#include "cache.h"

#include <darpc/testing.h>
#include <gtest/gtest.h>

namespace cache {
namespace {

constexpr int kCores = 4;

PutRequest Putting(const std::string& key, const std::string& value, int ttl_seconds = 0) {
  PutRequest request;
  request.set_key(key);
  request.set_value(value);
  request.set_ttl_seconds(ttl_seconds);
  return request;
}

class CacheTest : public testing::Test {
 protected:
  CacheRpc::Stub On(int core) {
    return CacheRpc::Stub(sandbox_.Connect(address_, {.server_core = core}).value());
  }

  std::string Get(const std::string& key, int core = 0) {
    GetRequest request;
    request.set_key(key);
    const GetReply reply = On(core).Get(request).Get().value();
    return reply.has_value() ? reply.value() : "(none)";
  }

  Cache cache_;
  darpc::testing::Sandbox sandbox_;
  const std::string address_ = sandbox_.Serve({&cache_}, {.threads = kCores}).value();
};

TEST_F(CacheTest, HandlerCanBeCalledAsAFunction) {
  darpc::testing::TestContext context({.cores = kCores, .sandbox = &sandbox_});
  const PutRequest request = Putting("colour", "red");
  PutReply reply;
  EXPECT_TRUE(context.Outcome(cache_.Put(context, request, reply)).Get().ok());
  EXPECT_EQ(Get("colour"), "red");
}

TEST_F(CacheTest, EveryCoreFindsAKey) {
  ASSERT_TRUE(On(0).Put(Putting("colour", "red")).Get().ok());
  for (int core = 0; core < kCores; ++core) EXPECT_EQ(Get("colour", core), "red");
  EXPECT_EQ(Get("shape"), "(none)");
}

TEST_F(CacheTest, EntryExpiresUnlessItIsOverwritten) {
  ASSERT_TRUE(On(0).Put(Putting("brief", "1", 60)).Get().ok());
  ASSERT_TRUE(On(0).Put(Putting("renewed", "1", 60)).Get().ok());
  sandbox_.Advance(absl::Seconds(59));
  EXPECT_EQ(Get("brief"), "1");
  ASSERT_TRUE(On(0).Put(Putting("renewed", "2")).Get().ok());
  sandbox_.Advance(absl::Seconds(1));
  EXPECT_EQ(Get("brief"), "(none)");
  EXPECT_EQ(Get("renewed"), "2");
}

TEST_F(CacheTest, PutWhoseReplyIsLostHasStillHappened) {
  sandbox_.DropNextReply();
  auto put = On(0).Put(Putting("colour", "red"), {.timeout = absl::Seconds(1)});
  sandbox_.Advance(absl::Seconds(1));
  EXPECT_TRUE(absl::IsDeadlineExceeded(put.Get().status()));
  EXPECT_EQ(Get("colour"), "red");
}

}  // namespace
}  // namespace cache
