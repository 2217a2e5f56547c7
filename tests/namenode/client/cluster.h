// A fixture with a real NameNode, datanodes and a client, all in this process.
#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "darpc/namenode/client.h"
#include "services/namenode/datanode/datanode.h"
#include "services/namenode/server/namenode.h"
#include "tests/namenode/matchers.h"
#include "tests/namenode/temp_dir.h"
#include "tests/support/checks.h"
#include "tests/support/network.h"
#include "tests/support/ports.h"

namespace namenode::test {

using darpc::test::Eventually;
using darpc::test::kWaitLimit;
using darpc::test::Must;
using darpc::test::Signal;
using enum absl::StatusCode;

inline constexpr size_t kMiB = 1 << 20;

// Returns bytes in which no two chunks are alike.
std::string RandomBytes(size_t size, uint64_t seed = 1);

absl::StatusOr<std::string> ReadRest(FileReader& reader);
absl::StatusOr<std::string> TextOf(darpc::Future<darpc::Buffer> read);

// Succeeds if `read` equals `expected`. A failure prints only where they first differ.
testing::AssertionResult HasBytes(const absl::StatusOr<std::string>& read,
                                  std::string_view expected);

// Counts a server's calls by method name, and can make them fail. Any thread may call it.
class CallSpy {
 public:
  using Action = std::function<absl::Status()>;

  darpc::ServerInterceptor interceptor();
  int calls(const std::string& method);
  int all_calls();

  // Runs `action` before each call's handler; an error is returned in place of the handler's reply.
  // An empty action removes the hook.
  void Before(const std::string& method, Action action);
  void Fail(const std::string& method, const absl::Status& status);

 private:
  std::mutex mutex_;
  std::map<std::string, int> calls_;
  std::map<std::string, Action> actions_;
};

// Keeps a server's core busy while it lives.
class CoreBlocker {
 public:
  explicit CoreBlocker(const darpc::Server& server);
  CoreBlocker(const CoreBlocker&) = delete;
  CoreBlocker& operator=(const CoreBlocker&) = delete;
  ~CoreBlocker() { over_->Raise(); }

 private:
  const std::shared_ptr<Signal> over_ = std::make_shared<Signal>();
};

struct TestDatanode {
  DataNodeOptions options;
  CallSpy spy;
  uint16_t port = 0;
  std::unique_ptr<DataNode> node;
  std::optional<darpc::Server> server;
};

class ClusterTest : public testing::TestWithParam<darpc::test::Network> {
 protected:
  static constexpr std::chrono::milliseconds kLongTerm = std::chrono::seconds(30);

  ClusterTest();
  ~ClusterTest() override;

  // Starts the NameNode, on its previous port if it had one. Its clock moves only in `Advance`.
  void StartNameNode(bool durable = false, std::chrono::milliseconds lease_term = kLongTerm);
  void StopNameNode();
  std::string namenode_address() const { return GetParam().AddressOf(port_); }
  void Advance(std::chrono::milliseconds time) { now_ms_ += time.count(); }

  TestDatanode& AddDatanode(StorageClass storage_class, uint64_t capacity = 64 * kMiB,
                            DataNodeOptions options = {});
  void Start(TestDatanode& datanode, uint16_t port);
  static void Stop(TestDatanode& datanode);
  void AwaitLiveDatanodes(int count);

  // After a start with a new namespace, makes the only datanode discard its blocks and join.
  void DiscardOldNamespace();

  Client Connect(absl::Duration timeout = kWaitLimit) const;
  const Client& client();
  Usage usage() { return Must(client().GetUsage().Get()); }
  uint64_t BytesUsed();

  FileWriter Writer(std::string_view path, WriteOptions options = {});
  FileReader Reader(std::string_view path, ReadOptions options = {});
  absl::Status Put(std::string_view path, std::string_view bytes, WriteOptions options = {});
  absl::StatusOr<std::string> Get(std::string_view path);

  CallSpy namenode_spy_;
  std::chrono::milliseconds repair_after_ = NameNodeOptions().repair_after;  // For the next start.

 private:
  const TempDir directory_;
  std::atomic<int64_t> now_ms_ = 0;
  const uint16_t port_ = darpc::test::ReservedPort();
  std::unique_ptr<NameNode> namenode_;
  std::optional<darpc::Server> server_;
  std::vector<std::unique_ptr<TestDatanode>> datanodes_;
  std::optional<Client> client_;
};

#define NAMENODE_ON_EVERY_NETWORK(suite)                                          \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::ValuesIn(darpc::test::Networks()), \
                           testing::PrintToStringParamName())

}  // namespace namenode::test
