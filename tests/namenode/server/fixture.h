// A fixture with a NameNode in this process, and clients of it.
#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "services/namenode/server/namenode.h"
#include "tests/namenode/matchers.h"
#include "tests/namenode/temp_dir.h"
#include "tests/support/waiting.h"

namespace namenode {

using darpc::test::Eventually;

// Maps each path below some directory to whether it is a directory.
using Listing = std::map<std::string, bool>;

// Makes blocking calls to a NameNode, over its own connection.
class BlockingClient {
 public:
  explicit BlockingClient(const std::string& address, const std::string& host = "here");

  absl::StatusOr<Attributes> Mkdir(const std::string& path, bool parents = false) const;
  absl::StatusOr<Attributes> Create(const std::string& path, bool touch = false) const;
  absl::StatusOr<Attributes> Stat(const std::string& path) const;
  absl::StatusOr<ListReply> List(const std::string& path, const std::string& after = "",
                                 uint32_t max_bytes = 0) const;
  absl::Status Rename(const std::string& from, const std::string& to, bool into = false) const;
  absl::Status Remove(const std::string& path, bool recursive = false) const;

  absl::StatusOr<Lease> Open(const std::string& path, WriteMode mode, uint64_t expected_size = 0,
                             StorageClass storage_class = STORAGE_CLASS_ANY) const;
  absl::StatusOr<AllocateBlockReply> Allocate(const Lease& lease, uint32_t index, uint32_t length,
                                              uint64_t avoid = 0) const;
  absl::StatusOr<Attributes> Commit(const Lease& lease, const std::vector<uint64_t>& checksums,
                                    uint64_t size, bool close = true) const;

  // The writer says that it stores every copy, as the client library does.
  absl::StatusOr<Lease> OpenWithCopies(const std::string& path, uint32_t replicas = 0) const;
  absl::StatusOr<LocateReply> Locate(const std::string& path, uint64_t offset = 0) const;

  // Writes a file of one block, and returns the block's id.
  uint64_t Put(const std::string& path, uint32_t length) const;

  Usage GetUsage() const { return stub().GetUsage({}).Get().value(); }
  std::vector<std::string> Names(const std::string& path) const;
  Listing ListAll(const std::string& top) const;

  // Returns every path, with all of its attributes, as text.
  std::string Snapshot() const;

  const darpc::Channel& channel() const { return channel_; }
  NameNodeRpc::Stub stub() const { return NameNodeRpc::Stub(channel_); }

 private:
  darpc::Channel channel_;
};

// Makes a datanode's calls to the Registry service, but stores nothing.
class FakeDatanode {
 public:
  FakeDatanode(const std::string& address, uint64_t id, uint64_t capacity = 1 << 30,
               StorageClass storage_class = STORAGE_CLASS_MEMORY, const std::string& host = "far");

  // Without a position, it registers as a datanode of format 1 would.
  absl::Status Register(uint64_t namespace_id = 0,
                        const std::optional<HistoryPosition>& position = {}) const;

  // It then registers as a datanode that does repairs.
  FakeDatanode& WithRepairs();

  absl::Status ReportRepair(const Repair& repair, bool succeeded = true) const;

  // Registers, and sends the first heartbeat.
  void Join() const;

  absl::StatusOr<std::vector<uint64_t>> ReportBlocks(const std::vector<uint64_t>& blocks) const;
  darpc::Future<HeartbeatReply> Heartbeat(const std::vector<uint64_t>& freed = {}) const;

  // Sends heartbeats until the NameNode names blocks to free, and returns them.
  std::vector<uint64_t> AwaitBlocksToFree() const;

  void Disconnect() const { channel_.Close(); }

 private:
  darpc::Channel channel_;
  Datanode info_;
  bool repairs_blocks_ = false;
};

class NameNodeFixture : public testing::Test {
 protected:
  NameNodeFixture();
  ~NameNodeFixture() override { Stop(); }

  // Each of these first stops the running NameNode, if any.
  absl::Status TryStart();
  void Start() { ASSERT_THAT(TryStart(), Succeeds()); }
  void Stop();

  void AdvanceClock(std::chrono::milliseconds time) { passed_ms_ += time.count(); }
  const std::string& address() const { return server_->address(); }

  const TempDir scratch_;
  NameNodeOptions options_;
  std::optional<BlockingClient> client_;

 private:
  std::atomic<int64_t> passed_ms_ = 0;
  std::unique_ptr<NameNode> namenode_;
  std::optional<darpc::Server> server_;
};

// Runs each test on each kind of store: "Memory", "RocksDb" or "Postgres".
class OnEachStore : public NameNodeFixture, public testing::WithParamInterface<std::string> {
 protected:
  OnEachStore() { UseStore("original"); }

  // The next start is on the store of this name.
  void UseStore(const std::string& name);

  // Copies the present store while it is in use. The copy is also what a crash would leave.
  void CopyStoreTo(const std::string& name) const;

 private:
  std::string SchemaOf(const std::string& name) const;

  std::string store_;
};

#define NAMENODE_ON_STORES(suite, ...)                              \
  INSTANTIATE_TEST_SUITE_P(In, suite, testing::Values(__VA_ARGS__), \
                           [](const auto& each) { return each.param; })
#define NAMENODE_ON_EVERY_STORE(suite) NAMENODE_ON_STORES(suite, "Memory", "RocksDb", "Postgres")
#define NAMENODE_ON_DURABLE_STORES(suite) NAMENODE_ON_STORES(suite, "RocksDb", "Postgres")

}  // namespace namenode
