// A fixture with a real NameNode and datanode in this process, and raw stubs for them.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "darpc/namenode/datanode.darpc.h"
#include "gmock/gmock.h"
#include "services/namenode/datanode/datanode.h"
#include "services/namenode/server/namenode.h"
#include "tests/namenode/matchers.h"
#include "tests/namenode/temp_dir.h"
#include "tests/support/bytes.h"
#include "tests/support/network.h"
#include "tests/support/ports.h"

namespace namenode::datanode_test {

using darpc::test::Code;
using darpc::test::Eventually;
using darpc::test::kWaitLimit;
using darpc::test::Must;
using darpc::test::Pattern;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;

// One connection to the datanode.
struct DatanodeConnection {
  explicit DatanodeConnection(const darpc::Channel& to) : channel(to), stub(to) {}

  absl::StatusOr<darpc::Region> BeginWrite(const BlockName& name, uint32_t bytes);
  absl::StatusOr<darpc::Region> BeginRead(const BlockName& name);
  absl::Status Seal(const BlockName& name) { return stub.Seal(name).Get().status(); }
  absl::Status Release(const BlockName& name);

  darpc::Future<DataNodeDone> StartWrite(const BlockName& name, const std::string& bytes);
  absl::StatusOr<std::string> Read(const BlockName& name, uint32_t offset, size_t size);

  darpc::Channel channel;
  DataNodeRpc::Stub stub;
};

struct AllocatedBlock {
  BlockName name;
  uint64_t epoch;
  uint32_t length;

  uint32_t bytes() const { return StoredBytes(length); }
};

absl::StatusOr<std::string> ReadAll(const darpc::Region& region);

// Periodic block reports are off unless a test turns them on, so tests can make up block ids.
class DatanodeFixture : public ::testing::TestWithParam<darpc::test::Network> {
 protected:
  DatanodeFixture();
  ~DatanodeFixture() override;

  // Each NameNode of a test has the same port. With no `store`, it has a new namespace.
  void StartNameNode(const std::string& store = {}, const std::vector<darpc::Key>& keys = {});
  void StopNameNode();

  void LaunchDataNode();
  void StartDataNode();  // Also waits until the datanode is in service.
  void StopDataNode();

  // Runs `test` with a datanode of each class, and the name of a new store for its NameNode.
  void InMemoryAndOnDisk(absl::FunctionRef<void(const std::string& store)> test);

  void UseDisk() { options_.data_dir = scratch_.path() / "data"; }
  absl::Status OpenError() { return DataNode::Open(options_).status(); }

  DatanodeConnection Connect(darpc::ChannelOptions options = {});
  BlockName Name(uint64_t block) const;

  // These use the calls of the datanode's storage class.
  absl::Status Put(DatanodeConnection& peer, const BlockName& name, const std::string& bytes);
  absl::StatusOr<std::string> Get(DatanodeConnection& peer, const BlockName& name, size_t size);

  // Returns the ids and sizes from all pages.
  std::map<uint64_t, uint32_t> List(DatanodeConnection& peer) const;

  // Returns an empty string while the datanode is healthy.
  std::string WhyNotServing();
  int CountLogged(std::string_view text) const;

  absl::StatusOr<AllocatedBlock> Allocate(const std::string& path, uint32_t length);
  AllocatedBlock PutFile(DatanodeConnection& peer, const std::string& path, uint32_t length);
  void Abandon(const AllocatedBlock& block);
  void Remove(const std::string& path);
  Datanode AsNameNodeSeesIt();
  void Discard();
  [[nodiscard]] bool EventuallyUses(uint64_t bytes);

  const TempDir scratch_;
  darpc::test::Record<std::string> log_;
  DataNodeOptions options_;
  darpc::ServerOptions server_options_;
  std::string listen_ = GetParam().AddressOf(0);

  std::unique_ptr<NameNode> namenode_;
  std::optional<darpc::Server> namenode_server_;
  std::optional<NameNodeRpc::Stub> namenode_stub_;
  const uint16_t namenode_port_ = darpc::test::ReservedPort();
  uint64_t namespace_id_ = 0;

  std::unique_ptr<DataNode> datanode_;
  std::optional<darpc::Server> server_;
};

}  // namespace namenode::datanode_test
