#include "tests/namenode/datanode/fixture.h"

#include <algorithm>
#include <cstdlib>

#include "darpc/v1/health.darpc.h"

namespace namenode::datanode_test {
namespace {

absl::StatusOr<darpc::Region> OpenGrant(const darpc::Channel& channel,
                                        const absl::StatusOr<BlockGrant>& grant) {
  if (!grant.ok()) return grant.status();
  return darpc::Region::Open(channel, grant->handle());
}

}  // namespace

absl::StatusOr<darpc::Region> DatanodeConnection::BeginWrite(const BlockName& name,
                                                             uint32_t bytes) {
  BeginWriteRequest request;
  *request.mutable_block() = name;
  request.set_bytes(bytes);
  return OpenGrant(channel, stub.BeginWrite(request).Get());
}

absl::StatusOr<darpc::Region> DatanodeConnection::BeginRead(const BlockName& name) {
  return OpenGrant(channel, stub.BeginRead(name).Get());
}

absl::Status DatanodeConnection::Release(const BlockName& name) {
  ReleaseRequest request;
  request.add_block_ids(name.block_id());
  return stub.Release(request).Get().status();
}

darpc::Future<DataNodeDone> DatanodeConnection::StartWrite(const BlockName& name,
                                                           const std::string& bytes) {
  const darpc::Buffer all = darpc::Buffer::FromString(bytes);
  const darpc::Attachment parts[] = {{all.Slice(0, all.size() / 3)}, {all.Slice(all.size() / 3)}};
  return stub.Write(name, {.attachments = parts});
}

absl::StatusOr<std::string> DatanodeConnection::Read(const BlockName& name, uint32_t offset,
                                                     size_t size) {
  ReadRequest request;
  *request.mutable_block() = name;
  request.add_offsets(offset);
  const darpc::Attachment into[] = {{darpc::test::Blank(size), darpc::Access::kWrite}};
  absl::Status read = stub.Read(request, {.attachments = into}).Get().status();
  if (!read.ok()) return read;
  return std::string(into[0].buffer.text());
}

absl::StatusOr<std::string> ReadAll(const darpc::Region& region) {
  const darpc::Buffer into = darpc::test::Blank(region.size());
  if (absl::Status read = region.Read(0, into).Get(); !read.ok()) return read;
  return std::string(into.text());
}

DatanodeFixture::DatanodeFixture() {
  options_.capacity = 64 << 20;
  options_.report_interval = absl::InfiniteDuration();
  options_.log = [this](darpc::LogLevel, std::string_view line) { log_.Add(std::string(line)); };
  server_options_.threads = 2;
  server_options_.poll.mode = darpc::Polling::kBlocking;
  server_options_.shutdown_grace = absl::ZeroDuration();
}

DatanodeFixture::~DatanodeFixture() {
  StopDataNode();
  StopNameNode();
}

void DatanodeFixture::StartNameNode(const std::string& store, const std::vector<darpc::Key>& keys) {
  StopNameNode();
  namenode_ = Must(NameNode::Open({.data_dir = store.empty() ? "" : scratch_.path() / store}));
  darpc::ChannelOptions client;
  if (!keys.empty()) client.key = keys.front();
  namenode_server_ = Must(darpc::Server::Start(
      GetParam().AddressOf(namenode_port_), namenode_->services(),
      {.hooks = namenode_->hooks(), .shutdown_grace = absl::ZeroDuration(), .keys = keys}));
  options_.namenode = namenode_server_->address();
  namenode_stub_.emplace(Must(darpc::Channel::Connect(options_.namenode, client)));
  namespace_id_ = Must(namenode_stub_->Ping(PingRequest()).Get()).namespace_id();
}

void DatanodeFixture::StopNameNode() {
  namenode_stub_.reset();
  namenode_server_.reset();
  namenode_.reset();
}

void DatanodeFixture::LaunchDataNode() {
  StopDataNode();
  datanode_ = Must(DataNode::Open(options_));
  server_options_.hooks = datanode_->hooks();
  server_ = Must(darpc::Server::Start(listen_, datanode_->services(), server_options_));
  datanode_->Start(*server_);
}

void DatanodeFixture::StartDataNode() {
  if (options_.namenode.empty()) StartNameNode();
  LaunchDataNode();
  ASSERT_TRUE(datanode_->AwaitInService(kWaitLimit));
}

void DatanodeFixture::StopDataNode() {
  if (datanode_ != nullptr) datanode_->Stop();
  server_.reset();
  datanode_.reset();
}

void DatanodeFixture::InMemoryAndOnDisk(absl::FunctionRef<void(const std::string& store)> test) {
  for (const char* store : {"for-memory", "for-disk"}) {
    SCOPED_TRACE(store);
    StartNameNode(store);
    StartDataNode();
    test(store);
    StopDataNode();
    UseDisk();
  }
}

DatanodeConnection DatanodeFixture::Connect(darpc::ChannelOptions options) {
  options.poll.mode = darpc::Polling::kBlocking;
  return DatanodeConnection(
      Must(darpc::Channel::Connect(GetParam().AddressOf(server_->port()), options)));
}

BlockName DatanodeFixture::Name(uint64_t block) const {
  BlockName name;
  name.set_namespace_id(namespace_id_);
  name.set_datanode_id(Raw(datanode_->id()));
  name.set_block_id(block);
  return name;
}

absl::Status DatanodeFixture::Put(DatanodeConnection& peer, const BlockName& name,
                                  const std::string& bytes) {
  if (!options_.data_dir.empty()) return peer.StartWrite(name, bytes).Get().status();
  const absl::StatusOr<darpc::Region> region = peer.BeginWrite(name, bytes.size());
  if (!region.ok()) return region.status();
  const absl::Status written = region->Write(0, darpc::test::Holding(bytes)).Get();
  return written.ok() ? peer.Seal(name) : written;
}

absl::StatusOr<std::string> DatanodeFixture::Get(DatanodeConnection& peer, const BlockName& name,
                                                 size_t size) {
  if (!options_.data_dir.empty()) return peer.Read(name, 0, size);
  const absl::StatusOr<darpc::Region> region = peer.BeginRead(name);
  if (!region.ok()) return region.status();
  absl::StatusOr<std::string> bytes = ReadAll(*region);
  EXPECT_THAT(peer.Release(name), Succeeds());
  return bytes;
}

std::map<uint64_t, uint32_t> DatanodeFixture::List(DatanodeConnection& peer) const {
  ListBlocksRequest request;
  request.set_namespace_id(namespace_id_);
  request.set_datanode_id(Raw(datanode_->id()));
  std::map<uint64_t, uint32_t> blocks;
  for (;;) {
    const ListBlocksReply page = Must(peer.stub.ListBlocks(request).Get());
    if (page.blocks().empty()) return blocks;
    EXPECT_LE(page.blocks_size(), kMaxBlocksListed);
    for (const ListBlocksReply::Stored& block : page.blocks()) {
      EXPECT_GT(block.id(), request.after());
      request.set_after(block.id());
      blocks[block.id()] = block.bytes();
    }
  }
}

std::string DatanodeFixture::WhyNotServing() {
  darpc::v1::HealthRpc::Stub health(Connect().channel);
  const auto reply = Must(health.Check(darpc::v1::CheckHealthRequest()).Get());
  EXPECT_EQ(reply.serving(), reply.reason().empty());
  return reply.reason();
}

int DatanodeFixture::CountLogged(std::string_view text) const {
  const auto has_it = [&](const std::string& line) { return line.find(text) != std::string::npos; };
  return static_cast<int>(std::ranges::count_if(log_.items(), has_it));
}

absl::StatusOr<AllocatedBlock> DatanodeFixture::Allocate(const std::string& path, uint32_t length) {
  OpenRequest open;
  open.set_path(path);
  AllocateBlockRequest request;
  request.set_epoch(Must(namenode_stub_->Open(open).Get()).epoch());
  request.set_length(length);
  const absl::StatusOr<AllocateBlockReply> reply = namenode_stub_->AllocateBlock(request).Get();
  if (!reply.ok()) return reply.status();
  return AllocatedBlock{Name(reply->block_id()), request.epoch(), length};
}

AllocatedBlock DatanodeFixture::PutFile(DatanodeConnection& peer, const std::string& path,
                                        uint32_t length) {
  AllocatedBlock block = Must(Allocate(path, length));
  EXPECT_THAT(Put(peer, block.name, Pattern(block.bytes())), Succeeds());
  CommitRequest commit;
  commit.set_epoch(block.epoch);
  commit.add_checksums(0);
  commit.set_size(length);
  commit.set_close(true);
  EXPECT_THAT(namenode_stub_->Commit(commit).Get(), Succeeds());
  return block;
}

void DatanodeFixture::Abandon(const AllocatedBlock& block) {
  AbandonRequest request;
  request.set_epoch(block.epoch);
  EXPECT_THAT(namenode_stub_->Abandon(request).Get(), Succeeds());
}

void DatanodeFixture::Remove(const std::string& path) {
  RemoveRequest request;
  request.set_path(path);
  EXPECT_THAT(namenode_stub_->Remove(request).Get(), Succeeds());
}

Datanode DatanodeFixture::AsNameNodeSeesIt() {
  const Usage usage = Must(namenode_stub_->GetUsage(GetUsageRequest()).Get());
  for (const Datanode& datanode : usage.datanodes()) {
    if (datanode.id() == Raw(datanode_->id())) return datanode;
  }
  return {};
}

void DatanodeFixture::Discard() {
  DiscardRequest request;
  request.set_datanode_id(Raw(datanode_->id()));
  request.set_run(Must(namenode_stub_->GetUsage(GetUsageRequest()).Get()).run());
  *request.mutable_amount() = AsNameNodeSeesIt().discardable();
  EXPECT_THAT(namenode_stub_->Discard(request).Get(), Succeeds());
}

bool DatanodeFixture::EventuallyUses(uint64_t bytes) {
  return Eventually([&] {
    const Datanode datanode = AsNameNodeSeesIt();
    return datanode.live() && datanode.used() == bytes;
  });
}

}  // namespace namenode::datanode_test
