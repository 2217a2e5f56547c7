#include "tests/namenode/server/fixture.h"

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "tests/namenode/postgres.h"

namespace namenode {
namespace {

// The transport matters little to these tests, so they run on only one in each environment.
std::string ListenAddress() {
  const char* const host = std::getenv("DARPC_TEST_RDMA_HOST");
  return host != nullptr ? absl::StrCat("rdma://", host, ":0") : "shm://127.0.0.1:0";
}

darpc::Channel Connect(const std::string& address, const std::string& host, bool is_datanode) {
  Greeting greeting;
  greeting.set_host(host);
  greeting.set_is_datanode(is_datanode);
  return darpc::Channel::Connect(address, {.greeting = greeting.SerializeAsString(),
                                           .connect_timeout = darpc::test::kWaitLimit,
                                           .liveness_timeout = darpc::test::kWaitLimit})
      .value();
}

template <typename Request>
Request At(const std::string& path) {
  Request request;
  request.set_path(path);
  return request;
}

}  // namespace

BlockingClient::BlockingClient(const std::string& address, const std::string& host)
    : channel_(Connect(address, host, /*is_datanode=*/false)) {}

absl::StatusOr<Attributes> BlockingClient::Mkdir(const std::string& path, bool parents) const {
  auto request = At<MkdirRequest>(path);
  request.set_parents(parents);
  return stub().Mkdir(request).Get();
}

absl::StatusOr<Attributes> BlockingClient::Create(const std::string& path, bool touch) const {
  auto request = At<CreateRequest>(path);
  request.set_touch(touch);
  return stub().Create(request).Get();
}

absl::StatusOr<Attributes> BlockingClient::Stat(const std::string& path) const {
  return stub().Stat(At<StatRequest>(path)).Get();
}

absl::StatusOr<ListReply> BlockingClient::List(const std::string& path, const std::string& after,
                                               uint32_t max_bytes) const {
  auto request = At<ListRequest>(path);
  request.set_after(after);
  request.set_max_bytes(max_bytes);
  return stub().List(request).Get();
}

absl::Status BlockingClient::Rename(const std::string& from, const std::string& to,
                                    bool into) const {
  RenameRequest request;
  request.set_from(from);
  request.set_to(to);
  request.set_into_directory(into);
  return stub().Rename(request).Get().status();
}

absl::Status BlockingClient::Remove(const std::string& path, bool recursive) const {
  auto request = At<RemoveRequest>(path);
  request.set_recursive(recursive);
  return stub().Remove(request).Get().status();
}

absl::StatusOr<Lease> BlockingClient::Open(const std::string& path, WriteMode mode,
                                           uint64_t expected_size,
                                           StorageClass storage_class) const {
  auto request = At<OpenRequest>(path);
  request.set_mode(mode);
  request.set_expected_size(expected_size);
  request.set_storage_class(storage_class);
  return stub().Open(request).Get();
}

absl::StatusOr<Lease> BlockingClient::OpenWithCopies(const std::string& path,
                                                     uint32_t replicas) const {
  auto request = At<OpenRequest>(path);
  request.set_replicas(replicas);
  request.set_writes_every_copy(true);
  return stub().Open(request).Get();
}

absl::StatusOr<AllocateBlockReply> BlockingClient::Allocate(const Lease& lease, uint32_t index,
                                                            uint32_t length, uint64_t avoid) const {
  AllocateBlockRequest request;
  request.set_epoch(lease.epoch());
  request.set_index(index);
  request.set_length(length);
  if (avoid != 0) request.add_avoid(avoid);
  return stub().AllocateBlock(request).Get();
}

absl::StatusOr<Attributes> BlockingClient::Commit(const Lease& lease,
                                                  const std::vector<uint64_t>& checksums,
                                                  uint64_t size, bool close) const {
  CommitRequest request;
  request.set_epoch(lease.epoch());
  request.mutable_checksums()->Add(checksums.begin(), checksums.end());
  request.set_size(size);
  request.set_close(close);
  return stub().Commit(request).Get();
}

absl::StatusOr<LocateReply> BlockingClient::Locate(const std::string& path, uint64_t offset) const {
  auto request = At<LocateRequest>(path);
  request.set_offset(offset);
  return stub().Locate(request).Get();
}

uint64_t BlockingClient::Put(const std::string& path, uint32_t length) const {
  const Lease lease = Open(path, WRITE_MODE_REPLACE).value();
  const uint64_t block = Allocate(lease, 0, length).value().block_id();
  EXPECT_THAT(Commit(lease, {~block}, length), Succeeds());
  return block;
}

std::vector<std::string> BlockingClient::Names(const std::string& path) const {
  std::vector<std::string> names;
  for (bool more = true; more;) {
    const ListReply page = List(path, names.empty() ? "" : names.back()).value();
    for (const Entry& entry : page.entries()) names.push_back(entry.name());
    more = page.more();
  }
  return names;
}

Listing BlockingClient::ListAll(const std::string& top) const {
  Listing listing;
  for (std::vector<std::string> pending = {""}; !pending.empty();) {
    const std::string directory = pending.back() + "/";
    pending.pop_back();
    for (const std::string& name : Names(top + directory)) {
      const std::string path = directory + name;
      listing[path] = Stat(top + path).value().type() == NODE_TYPE_DIRECTORY;
      if (listing[path]) pending.push_back(path);
    }
  }
  return listing;
}

std::string BlockingClient::Snapshot() const {
  std::string text = Stat("/").value().DebugString();
  for (const auto& [path, is_directory] : ListAll("")) {
    absl::StrAppend(&text, path, " ", Stat(path).value().ShortDebugString(), "\n");
    if (is_directory) continue;
    const LocateReply located = Locate(path).value();
    for (const Block& block : located.blocks()) text += block.DebugString();
  }
  return text;
}

FakeDatanode::FakeDatanode(const std::string& address, uint64_t id, uint64_t capacity,
                           StorageClass storage_class, const std::string& host)
    : channel_(Connect(address, host, /*is_datanode=*/true)) {
  info_.set_id(id);
  info_.set_address(absl::StrCat("datanode-", id, ".invalid:1"));
  info_.set_capacity(capacity);
  info_.set_storage_class(storage_class);
  info_.set_host(host);
}

absl::Status FakeDatanode::Register(uint64_t namespace_id,
                                    const std::optional<HistoryPosition>& position) const {
  RegisterRequest request;
  *request.mutable_datanode() = info_;
  request.set_namespace_id(namespace_id);
  request.set_repairs_blocks(repairs_blocks_);
  if (position.has_value()) *request.mutable_position() = *position;
  return RegistryRpc::Stub(channel_).Register(request).Get().status();
}

FakeDatanode& FakeDatanode::WithRepairs() {
  repairs_blocks_ = true;
  return *this;
}

absl::Status FakeDatanode::ReportRepair(const Repair& repair, bool succeeded) const {
  RepairResult result;
  result.set_id(repair.id());
  result.set_block_id(repair.block().id());
  result.set_copy_is_bad(!succeeded);
  if (!succeeded) result.set_failure("it is bad");
  return RegistryRpc::Stub(channel_).ReportRepair(result).Get().status();
}

void FakeDatanode::Join() const {
  ASSERT_THAT(Register(), Succeeds());
  ASSERT_THAT(Heartbeat().Get(), Succeeds());
}

absl::StatusOr<std::vector<uint64_t>> FakeDatanode::ReportBlocks(
    const std::vector<uint64_t>& blocks) const {
  ReportBlocksRequest request;
  request.mutable_block_ids()->Add(blocks.begin(), blocks.end());
  while (request.bytes_size() < request.block_ids_size()) request.add_bytes(StoredBytes(1));
  const auto reply = RegistryRpc::Stub(channel_).ReportBlocks(request).Get();
  if (!reply.ok()) return reply.status();
  return std::vector<uint64_t>(reply->garbage().begin(), reply->garbage().end());
}

darpc::Future<HeartbeatReply> FakeDatanode::Heartbeat(const std::vector<uint64_t>& freed) const {
  HeartbeatRequest request;
  request.mutable_freed()->Add(freed.begin(), freed.end());
  return RegistryRpc::Stub(channel_).Heartbeat(request);
}

std::vector<uint64_t> FakeDatanode::AwaitBlocksToFree() const {
  HeartbeatReply reply;
  EXPECT_TRUE(Eventually([&] { return (reply = Heartbeat().Get().value()).to_free_size() > 0; }));
  return {reply.to_free().begin(), reply.to_free().end()};
}

NameNodeFixture::NameNodeFixture() {
  options_.cores = 2;
  options_.leader_timeout = absl::ToChronoMilliseconds(darpc::test::kWaitLimit);
  options_.clock = [this] { return Instant() + std::chrono::milliseconds(passed_ms_); };
}

absl::Status NameNodeFixture::TryStart() {
  Stop();
  absl::StatusOr<std::unique_ptr<NameNode>> opened = NameNode::Open(options_);
  if (!opened.ok()) return opened.status();
  namenode_ = *std::move(opened);
  server_ = darpc::Server::Start(ListenAddress(), namenode_->services(),
                                 {.threads = 2, .hooks = namenode_->hooks()})
                .value();
  client_.emplace(address());
  return absl::OkStatus();
}

void NameNodeFixture::Stop() {
  client_.reset();
  if (server_.has_value()) server_->Shutdown(absl::ZeroDuration());
  server_.reset();
  namenode_.reset();
}

void OnEachStore::UseStore(const std::string& name) {
  store_ = name;
  if (GetParam() == "RocksDb") options_.data_dir = scratch_.path() / name;
  if (GetParam() == "Postgres") options_.store_url = TestPostgres::Shared().Url(SchemaOf(name));
}

void OnEachStore::CopyStoreTo(const std::string& name) const {
  if (GetParam() == "Postgres")
    return TestPostgres::Shared().CopyRecords(SchemaOf(store_), SchemaOf(name));
  std::filesystem::copy(options_.data_dir, scratch_.path() / name,
                        std::filesystem::copy_options::recursive);
}

std::string OnEachStore::SchemaOf(const std::string& name) const {
  return absl::StrCat(name, "_", std::hash<std::string>()(scratch_.path()));
}

}  // namespace namenode
