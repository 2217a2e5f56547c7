#include "tests/namenode/datanode/rig.h"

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

absl::StatusOr<darpc::Region> Peer::BeginWrite(const BlockName& name, uint32_t bytes) {
  BeginWriteRequest request;
  *request.mutable_block() = name;
  request.set_bytes(bytes);
  return OpenGrant(channel, stub.BeginWrite(request).Get());
}

absl::StatusOr<darpc::Region> Peer::BeginRead(const BlockName& name) {
  return OpenGrant(channel, stub.BeginRead(name).Get());
}

absl::Status Peer::Release(const BlockName& name) {
  ReleaseRequest request;
  request.add_block_ids(name.block_id());
  return stub.Release(request).Get().status();
}

darpc::Future<DataNodeDone> Peer::StartWrite(const BlockName& name, const std::string& bytes) {
  const darpc::Buffer all = darpc::Buffer::FromString(bytes);
  const darpc::Attachment parts[] = {{all.Slice(0, all.size() / 3)}, {all.Slice(all.size() / 3)}};
  return stub.Write(name, {.attachments = parts});
}

absl::StatusOr<std::string> Peer::Read(const BlockName& name, uint32_t offset, size_t size) {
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

Rig::Rig() {
  std::string pattern = std::filesystem::temp_directory_path() / "datanode-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) std::abort();
  scratch_ = pattern;
  options_.capacity = 64 << 20;
  options_.report_interval = absl::InfiniteDuration();
  options_.log = [this](darpc::LogLevel, std::string_view line) { log_.Add(std::string(line)); };
  server_options_.threads = 2;
  server_options_.poll.mode = darpc::Polling::kBlocking;
  server_options_.shutdown_grace = absl::ZeroDuration();
}

Rig::~Rig() {
  StopDataNode();
  StopNameNode();
  std::filesystem::remove_all(scratch_);
}

void Rig::StartNameNode(const std::string& store, const std::vector<darpc::Key>& keys) {
  StopNameNode();
  namenode_ = Must(NameNode::Open({.data_dir = store.empty() ? "" : scratch_ / store}));
  darpc::ChannelOptions client;
  if (!keys.empty()) client.key = keys.front();
  namenode_server_ = Must(darpc::Server::Start(
      GetParam().AddressOf(namenode_port_), namenode_->services(),
      {.hooks = namenode_->hooks(), .shutdown_grace = absl::ZeroDuration(), .keys = keys}));
  namenode_port_ = namenode_server_->port();
  options_.namenode = namenode_server_->address();
  names_.emplace(Must(darpc::Channel::Connect(options_.namenode, client)));
  namespace_id_ = Must(names_->Ping(PingRequest()).Get()).namespace_id();
}

void Rig::StopNameNode() {
  names_.reset();
  namenode_server_.reset();
  namenode_.reset();
}

void Rig::LaunchDataNode() {
  StopDataNode();
  datanode_ = Must(DataNode::Open(options_));
  server_options_.hooks = datanode_->hooks();
  server_ = Must(darpc::Server::Start(listen_, datanode_->services(), server_options_));
  datanode_->Start(*server_);
}

void Rig::StartDataNode() {
  if (namenode_port_ == 0) StartNameNode();
  LaunchDataNode();
  ASSERT_TRUE(datanode_->AwaitInService(kPatience));
}

void Rig::StopDataNode() {
  if (datanode_ != nullptr) datanode_->Stop();
  server_.reset();
  datanode_.reset();
}

void Rig::InMemoryAndOnDisk(absl::FunctionRef<void(const std::string& store)> test) {
  for (const char* store : {"for-memory", "for-disk"}) {
    SCOPED_TRACE(store);
    StartNameNode(store);
    StartDataNode();
    test(store);
    StopDataNode();
    UseDisk();
  }
}

Peer Rig::Connect(darpc::ChannelOptions options) {
  options.poll.mode = darpc::Polling::kBlocking;
  return Peer(Must(darpc::Channel::Connect(GetParam().AddressOf(server_->port()), options)));
}

BlockName Rig::Name(uint64_t block) const {
  BlockName name;
  name.set_namespace_id(namespace_id_);
  name.set_datanode_id(Raw(datanode_->id()));
  name.set_block_id(block);
  return name;
}

absl::Status Rig::Put(Peer& peer, const BlockName& name, const std::string& bytes) {
  if (!options_.data_dir.empty()) return peer.StartWrite(name, bytes).Get().status();
  const absl::StatusOr<darpc::Region> region = peer.BeginWrite(name, bytes.size());
  if (!region.ok()) return region.status();
  const absl::Status written = region->Write(0, darpc::test::Holding(bytes)).Get();
  return written.ok() ? peer.Seal(name) : written;
}

absl::StatusOr<std::string> Rig::Get(Peer& peer, const BlockName& name, size_t size) {
  if (!options_.data_dir.empty()) return peer.Read(name, 0, size);
  const absl::StatusOr<darpc::Region> region = peer.BeginRead(name);
  if (!region.ok()) return region.status();
  absl::StatusOr<std::string> bytes = ReadAll(*region);
  EXPECT_THAT(peer.Release(name), Succeeds());
  return bytes;
}

std::map<uint64_t, uint32_t> Rig::List(Peer& peer) const {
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

std::string Rig::WhyNotServing() {
  darpc::v1::HealthRpc::Stub health(Connect().channel);
  const auto reply = Must(health.Check(darpc::v1::CheckHealthRequest()).Get());
  EXPECT_EQ(reply.serving(), reply.reason().empty());
  return reply.reason();
}

int Rig::CountLogged(std::string_view text) const {
  const auto has_it = [&](const std::string& line) { return line.find(text) != std::string::npos; };
  return static_cast<int>(std::ranges::count_if(log_.items(), has_it));
}

absl::StatusOr<Allotted> Rig::Allot(const std::string& path, uint32_t length) {
  OpenRequest open;
  open.set_path(path);
  AllocateBlockRequest request;
  request.set_epoch(Must(names_->Open(open).Get()).epoch());
  request.set_length(length);
  const absl::StatusOr<AllocateBlockReply> reply = names_->AllocateBlock(request).Get();
  if (!reply.ok()) return reply.status();
  return Allotted{Name(reply->block_id()), request.epoch(), length};
}

Allotted Rig::PutFile(Peer& peer, const std::string& path, uint32_t length) {
  Allotted block = Must(Allot(path, length));
  EXPECT_THAT(Put(peer, block.name, Pattern(block.bytes())), Succeeds());
  CommitRequest commit;
  commit.set_epoch(block.epoch);
  commit.add_checksums(0);
  commit.set_size(length);
  commit.set_close(true);
  EXPECT_THAT(names_->Commit(commit).Get(), Succeeds());
  return block;
}

void Rig::Abandon(const Allotted& block) {
  AbandonRequest request;
  request.set_epoch(block.epoch);
  EXPECT_THAT(names_->Abandon(request).Get(), Succeeds());
}

void Rig::Remove(const std::string& path) {
  RemoveRequest request;
  request.set_path(path);
  EXPECT_THAT(names_->Remove(request).Get(), Succeeds());
}

Datanode Rig::AsNameNodeSeesIt() {
  const Usage usage = Must(names_->GetUsage(GetUsageRequest()).Get());
  for (const Datanode& datanode : usage.datanodes()) {
    if (datanode.id() == Raw(datanode_->id())) return datanode;
  }
  return {};
}

void Rig::Discard() {
  DiscardRequest request;
  request.set_datanode_id(Raw(datanode_->id()));
  request.set_run(Must(names_->GetUsage(GetUsageRequest()).Get()).run());
  *request.mutable_amount() = AsNameNodeSeesIt().discardable();
  EXPECT_THAT(names_->Discard(request).Get(), Succeeds());
}

bool Rig::EventuallyUses(uint64_t bytes) {
  return Eventually([&] {
    const Datanode datanode = AsNameNodeSeesIt();
    return datanode.live() && datanode.used() == bytes;
  });
}

}  // namespace namenode::datanode_test
