// Tests a client's options, and how it handles a server whose replies are invalid.

#include "absl/strings/str_cat.h"
#include "tests/namenode/client/cluster.h"

namespace namenode::test {

class FaultyNameNode final : public NameNodeRpc::Service {
 public:
  using Context = darpc::Context;

  absl::Status Stat(Context& context, const StatRequest&, Attributes&) override {
    darpc::Future<> never = context.core().Sleep(absl::Hours(1));
    return context.AnswerWith(std::move(never));
  }

  absl::Status List(Context&, const ListRequest&, ListReply& reply) override {
    reply.add_entries()->set_name("a");
    reply.set_more(true);
    return absl::OkStatus();
  }

  absl::Status Locate(Context&, const LocateRequest& request, LocateReply& reply) override {
    const std::lock_guard lock(mutex_);
    reply.mutable_attributes()->set_size(10);
    *reply.add_datanodes() = Describe();
    Block& block = *reply.add_blocks();
    block.set_datanode_id(1);
    block.set_offset(request.offset());
    block.set_length(10);
    corrupt_(reply);
    return absl::OkStatus();
  }

  // The datanode never stops moving.
  absl::Status FindBlock(Context&, const FindBlockRequest&, FindBlockReply& reply) override {
    reply.set_state(BLOCK_STATE_HELD);
    *reply.mutable_datanode() = Describe();
    return absl::OkStatus();
  }

  absl::Status Open(Context&, const OpenRequest&, Lease&) override { return absl::OkStatus(); }

  // It ignores what the writer wants to avoid.
  absl::Status AllocateBlock(Context&, const AllocateBlockRequest&,
                             AllocateBlockReply& reply) override {
    *reply.mutable_datanode() = Describe();
    return absl::OkStatus();
  }

  void SetCorruption(std::function<void(LocateReply&)> corrupt) {
    const std::lock_guard lock(mutex_);
    corrupt_ = std::move(corrupt);
  }

 private:
  Datanode Describe() {
    Datanode datanode;
    datanode.set_id(1);
    datanode.set_address(absl::StrCat("no address\n", ++described_));
    datanode.set_storage_class(STORAGE_CLASS_MEMORY);
    return datanode;
  }

  std::mutex mutex_;
  std::function<void(LocateReply&)> corrupt_ = [](LocateReply&) {};
  int described_ = 0;
};

// Its first grant has an invalid handle, its second is too short, and the rest are blocks of zeros.
// Its `Read` fills nothing.
class FaultyDataNode final : public DataNodeRpc::Service {
 public:
  absl::Status BeginRead(darpc::Context& context, const BlockName&, BlockGrant& reply) override {
    if (grants_.emplace_back(); grants_.size() == 1) return absl::OkStatus();
    const std::string zeros(grants_.size() == 2 ? 5 : StoredBytes(10), '\0');
    grants_.back() = Must(
        context.connection().GrantAccess(darpc::Buffer::FromString(zeros), darpc::Access::kRead));
    reply.set_handle(grants_.back().handle());
    return absl::OkStatus();
  }

  absl::Status Read(darpc::Context&, const ReadRequest&, DataNodeDone&) override {
    return absl::OkStatus();
  }

 private:
  std::vector<darpc::Grant> grants_;
};

class FaultyServerTest : public testing::Test {
 protected:
  absl::StatusOr<std::string> Get() const {
    absl::StatusOr<FileReader> reader = client_.OpenReader("/f").Get();
    if (!reader.ok()) return reader.status();
    return ReadRest(*reader);
  }

  FaultyNameNode namenode_;
  FaultyDataNode datanode_;
  darpc::Server server_ = Must(darpc::Server::Start("shm://127.0.0.1:0", {&namenode_, &datanode_},
                                                    {.shutdown_grace = absl::ZeroDuration()}));
  Client client_ = Must(Client::Connect(server_.address(), {.timeout = kWaitLimit}));
};

TEST_F(FaultyServerTest, BadOptionsAreRefused) {
  const auto connect = [&](const ClientOptions& options) {
    return Client::Connect(server_.address(), options);
  };
  EXPECT_THAT(connect({.timeout = absl::InfiniteDuration()}), Fails(kInvalidArgument, "finite"));
  EXPECT_THAT(connect({.timeout = absl::ZeroDuration()}), Fails(kInvalidArgument, "timeout"));
  EXPECT_THAT(connect({.host = std::string(256, 'h')}), Fails(kInvalidArgument, "255"));
  EXPECT_THAT(connect({.channel = {.mode = darpc::ClientMode::kPerCore}}),
              Fails(kInvalidArgument, "kShared"));
  EXPECT_THAT(client_.OpenWriter("/f", {.blocks_in_flight = 0}).Get(),
              Fails(kInvalidArgument, "blocks_in_flight"));
}

TEST_F(FaultyServerTest, UnansweredCallEndsAtTheTimeout) {
  const Client hasty = Must(Client::Connect(server_.address(), {.timeout = absl::Milliseconds(5)}));
  EXPECT_THAT(hasty.Stat("/").Get(), Fails(kDeadlineExceeded, ""));
}

TEST_F(FaultyServerTest, ListThatDoesNotAdvanceIsAnError) {
  EXPECT_THAT(client_.List("/").Get(), Succeeds());
  EXPECT_THAT(client_.List("/", "a").Get(), Fails(kInternal, "does not advance"));
}

TEST_F(FaultyServerTest, BlocksThatMakeNoFileAreAnError) {
  const std::function<void(LocateReply&)> corruptions[] = {
      [](LocateReply& reply) { reply.clear_blocks(); },
      [](LocateReply& reply) { reply.clear_datanodes(); },
      [](LocateReply& reply) { reply.mutable_blocks(0)->set_offset(1); },
      [](LocateReply& reply) { reply.mutable_blocks(0)->set_length(0); },
      [](LocateReply& reply) { reply.mutable_blocks(0)->set_length(11); },
      [](LocateReply& reply) {
        reply.mutable_attributes()->set_size(UINT32_MAX);
        reply.mutable_blocks(0)->set_length(UINT32_MAX);
      },
      [](LocateReply& reply) {
        reply.mutable_attributes()->set_size(20);
        reply.mutable_blocks(0)->set_offset(0);
      }};
  for (const auto& corrupt : corruptions) {
    namenode_.SetCorruption(corrupt);
    EXPECT_THAT(Get(), Fails(kInternal, "\"/f\""));
  }
}

TEST_F(FaultyServerTest, FileThatIsReplacedAtEveryPageIsGivenUp) {
  namenode_.SetCorruption([id = 0](LocateReply& reply) mutable {
    reply.mutable_attributes()->set_size(20);
    reply.mutable_attributes()->set_id(++id);
  });
  EXPECT_THAT(Get(), Fails(kAborted, "keeps being replaced"));
}

TEST_F(FaultyServerTest, DatanodeThatKeepsMovingIsGivenUp) {
  EXPECT_THAT(Get(), Fails(kUnavailable, "no address\\x0a"));
}

TEST_F(FaultyServerTest, EndlessUselessAllocationsAreGivenUp) {
  FileWriter writer = Must(client_.OpenWriter("/f").Get());
  ASSERT_THAT(writer.Write("bytes").Get(), Succeeds());
  EXPECT_THAT(writer.Close().Get(), Fails(kUnavailable, "did not take a block"));
}

TEST_F(FaultyServerTest, SenselessGrantsAndReadsGiveNoBytes) {
  for (const StorageClass storage_class :
       {STORAGE_CLASS_MEMORY, STORAGE_CLASS_MEMORY, STORAGE_CLASS_MEMORY, STORAGE_CLASS_DISK}) {
    namenode_.SetCorruption([this, storage_class](LocateReply& reply) {
      reply.mutable_datanodes(0)->set_address(server_.address());
      reply.mutable_datanodes(0)->set_storage_class(storage_class);
    });
    EXPECT_THAT(Get(), Fails(kUnavailable, "\"/f\""));
  }
}

}  // namespace namenode::test
