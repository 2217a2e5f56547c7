#include <fstream>

#include "tests/namenode/client/cluster.h"

namespace namenode::test {

class ReaderFailuresTest : public ClusterTest {
 protected:
  // Adds a datanode, and stores "/f" on it as one block.
  TestDatanode& StoreOn(StorageClass storage_class) {
    TestDatanode& datanode = AddDatanode(storage_class);
    EXPECT_THAT(Put("/f", bytes_), Succeeds());
    return datanode;
  }

  // Returns a reader that has cached the block's grant and table.
  FileReader WarmReader() {
    FileReader reader = Reader("/f");
    EXPECT_TRUE(HasBytes(TextOf(reader.ReadAt(0, SIZE_MAX)), bytes_));
    return reader;
  }

  void RestartElsewhere(TestDatanode& datanode) {
    Stop(datanode);
    AwaitLiveDatanodes(0);
    for (const uint16_t old = datanode.port; datanode.port == old;) {
      Stop(datanode);
      Start(datanode, 0);
    }
  }

  std::filesystem::path BlockFile(const TestDatanode& datanode) const {
    for (const auto& entry :
         std::filesystem::recursive_directory_iterator(datanode.options.data_dir)) {
      if (entry.is_regular_file() && entry.file_size() == StoredBytes(bytes_.size())) return entry;
    }
    ADD_FAILURE() << "the block has no file";
    return {};
  }

  static void FlipBit(const std::filesystem::path& path, std::streamoff at) {
    std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
    const int byte = file.seekg(at).get();
    ASSERT_TRUE(file.seekp(at).put(static_cast<char>(byte ^ 1)).flush());
  }

  const std::string bytes_ = RandomBytes(20'000);
};
NAMENODE_ON_EVERY_NETWORK(ReaderFailuresTest);

TEST_P(ReaderFailuresTest, ReplacedFileIsReadToItsEndAndFreedWithItsLastReader) {
  StoreOn(STORAGE_CLASS_DISK);
  std::optional<FileReader> reader = Reader("/f");
  ASSERT_THAT(Put("/f", ""), Succeeds());
  ASSERT_THAT(Put("/later", "x"), Succeeds());
  ASSERT_THAT(client().Remove("/later").Get(), Succeeds());
  ASSERT_TRUE(Eventually([&] { return BytesUsed() == Footprint(StoredBytes(bytes_.size())); }));
  EXPECT_TRUE(HasBytes(ReadRest(*reader), bytes_));
  reader.reset();
  EXPECT_TRUE(Eventually([&] { return BytesUsed() == 0; }));
}

TEST_P(ReaderFailuresTest, RemovedFileIsNotFoundAfterTenMinutes) {
  for (const StorageClass storage_class : {STORAGE_CLASS_MEMORY, STORAGE_CLASS_DISK}) {
    AddDatanode(storage_class);
    ASSERT_THAT(Put("/f", bytes_, {.storage_class = storage_class}), Succeeds());
    FileReader warm = WarmReader();
    FileReader cold = Reader("/f");
    ASSERT_THAT(client().Remove("/f").Get(), Succeeds());
    Advance(std::chrono::minutes(10));
    ASSERT_TRUE(Eventually([&] { return BytesUsed() == 0; }));
    EXPECT_THAT(ReadRest(warm), Fails(kNotFound, "\"/f\": it was removed"));
    EXPECT_THAT(ReadRest(cold), Fails(kNotFound, "\"/f\": it was removed"));
  }
}

TEST_P(ReaderFailuresTest, EndedMemoryDatanodeIsDataLossWhoeverHasItsPort) {
  TestDatanode& datanode = StoreOn(STORAGE_CLASS_MEMORY);
  FileReader first = WarmReader();
  FileReader second = WarmReader();
  Stop(datanode);
  AwaitLiveDatanodes(0);
  EXPECT_THAT(ReadRest(first), Fails(kDataLoss, "\"/f\""));
  Start(datanode, datanode.port);
  ASSERT_THAT(Put("/other", RandomBytes(bytes_.size(), 2)), Succeeds());
  EXPECT_THAT(ReadRest(second), Fails(kDataLoss, "\"/f\""));
  RestartElsewhere(datanode);
  EXPECT_THAT(Get("/f"), Fails(kDataLoss, "\"/f\""));
}

TEST_P(ReaderFailuresTest, MemoryDatanodeThatOnlyLeftTheNameNodeIsStillRead) {
  StoreOn(STORAGE_CLASS_MEMORY).node->Stop();
  AwaitLiveDatanodes(0);
  EXPECT_TRUE(HasBytes(Get("/f"), bytes_));
}

TEST_P(ReaderFailuresTest, DiskDatanodeIsUnavailableUntilItIsFollowedToItsNewAddress) {
  TestDatanode& datanode = StoreOn(STORAGE_CLASS_DISK);
  FileReader reader = WarmReader();
  Stop(datanode);
  AwaitLiveDatanodes(0);
  EXPECT_THAT(ReadRest(reader), Fails(kUnavailable, "\"/f\""));
  RestartElsewhere(datanode);
  EXPECT_TRUE(HasBytes(ReadRest(reader), bytes_));
}

TEST_P(ReaderFailuresTest, DeadDatanodeGivesOneCauseForEveryOffsetAndNoAdviceOnTransports) {
  TestDatanode& datanode = StoreOn(STORAGE_CLASS_DISK);
  ASSERT_THAT(Put("/f", "more", {.mode = WRITE_MODE_APPEND}), Succeeds());
  Stop(datanode);
  const Client fresh = Connect();
  FileReader reader = Must(fresh.OpenReader("/f").Get());
  const absl::Status first = TextOf(reader.ReadAt(0, 1)).status();
  EXPECT_THAT(first, Fails(kUnavailable, "its datanode-rpc is not running"));
  EXPECT_EQ(TextOf(reader.ReadAt(bytes_.size(), 1)).status(), first);
}

TEST_P(ReaderFailuresTest, SilentMemoryDatanodeIsUnavailableEvenIfItIsNotLive) {
  TestDatanode& datanode = StoreOn(STORAGE_CLASS_MEMORY);
  const Client hasty = Connect(absl::Milliseconds(200));
  absl::StatusOr<FileReader> reader;
  ASSERT_TRUE(Eventually([&] { return (reader = hasty.OpenReader("/f").Get()).ok(); }));
  datanode.node->Stop();
  AwaitLiveDatanodes(0);
  {
    const CoreBlocker blocker(*datanode.server);
    EXPECT_THAT(ReadRest(*reader), Fails(kUnavailable, "\"/f\""));
  }
  EXPECT_TRUE(Eventually([&] { return HasBytes(ReadRest(*reader), bytes_); }));
}

TEST_P(ReaderFailuresTest, LostConnectionGetsNewGrantsWithNoNameNode) {
  TestDatanode& datanode = StoreOn(STORAGE_CLASS_MEMORY);
  FileReader reader = WarmReader();
  datanode.node->Stop();
  StopNameNode();
  datanode.server->Shutdown(absl::ZeroDuration());
  datanode.server.reset();
  datanode.server =
      Must(darpc::Server::Start(GetParam().AddressOf(datanode.port), datanode.node->services(),
                                {.hooks = datanode.node->hooks()}));
  EXPECT_TRUE(HasBytes(ReadRest(reader), bytes_));
}

TEST_P(ReaderFailuresTest, FlippedBitNamesItsChunkAndSparesTheOthers) {
  FlipBit(BlockFile(StoreOn(STORAGE_CLASS_DISK)), 9000);
  EXPECT_THAT(Get("/f"), Fails(kDataLoss, "\"/f\""));
  FileReader reader = Reader("/f");
  EXPECT_THAT(TextOf(reader.ReadAt(12'000, 1)), Fails(kDataLoss, "offset 8192"));
  EXPECT_TRUE(HasBytes(TextOf(reader.ReadAt(0, 8192)), bytes_.substr(0, 8192)));
  EXPECT_TRUE(HasBytes(TextOf(reader.ReadAt(12'288, SIZE_MAX)), bytes_.substr(12'288)));
}

TEST_P(ReaderFailuresTest, FlippedBitIsFoundWithTheTableAtHandAndTheReaderGoesOnOnceItIsMended) {
  const std::filesystem::path file = BlockFile(StoreOn(STORAGE_CLASS_DISK));
  FileReader reader = WarmReader();
  FlipBit(file, 9000);
  EXPECT_THAT(ReadRest(reader), Fails(kDataLoss, "offset 8192"));
  FlipBit(file, 9000);
  EXPECT_TRUE(HasBytes(ReadRest(reader), bytes_));
}

TEST_P(ReaderFailuresTest, FlippedBitInTheLastChunkOrTheTableIsDataLoss) {
  const std::filesystem::path file = BlockFile(StoreOn(STORAGE_CLASS_DISK));
  FlipBit(file, 19'999);
  EXPECT_THAT(Get("/f"), Fails(kDataLoss, "offset 16384"));
  FlipBit(file, StoredBytes(20'000) - 1);
  EXPECT_THAT(TextOf(Reader("/f").ReadAt(0, 1)), Fails(kDataLoss, "table"));
}

TEST_P(ReaderFailuresTest, SoundBlockOfAnotherFileIsDataLoss) {
  const std::filesystem::path file = BlockFile(StoreOn(STORAGE_CLASS_DISK));
  const TestDatanode& other = AddDatanode(STORAGE_CLASS_DISK);
  ASSERT_THAT(Put("/other", RandomBytes(bytes_.size(), 2)), Succeeds());
  std::filesystem::copy_file(BlockFile(other), file,
                             std::filesystem::copy_options::overwrite_existing);
  EXPECT_THAT(Get("/f"), Fails(kDataLoss, "table"));
}

TEST_P(ReaderFailuresTest, ShortOrMissingBlockIsDataLoss) {
  const std::filesystem::path file = BlockFile(StoreOn(STORAGE_CLASS_DISK));
  std::filesystem::resize_file(file, 100);
  EXPECT_THAT(Get("/f"), Fails(kDataLoss, "damaged"));
  std::filesystem::remove(file);
  EXPECT_THAT(Get("/f"), Fails(kDataLoss, "missing"));
}

TEST_P(ReaderFailuresTest, MissingBlockIsNotCalledLostWithoutTheNameNode) {
  StoreOn(STORAGE_CLASS_MEMORY).spy.Fail("BeginRead", absl::NotFoundError("no block"));
  FileReader reader = Reader("/f");
  StopNameNode();
  EXPECT_THAT(ReadRest(reader), Fails(kUnavailable, "the NameNode cannot tell"));
}

TEST_P(ReaderFailuresTest, ClientCarriesOnAfterARestartWithTheSameNamespace) {
  StartNameNode(/*durable=*/true);
  StoreOn(STORAGE_CLASS_MEMORY);
  FileReader reader = Reader("/f");
  StartNameNode(/*durable=*/true);
  AwaitLiveDatanodes(1);
  EXPECT_TRUE(HasBytes(ReadRest(reader), bytes_));
  ASSERT_THAT(Put("/f", "more", {.mode = WRITE_MODE_APPEND}), Succeeds());
  EXPECT_TRUE(HasBytes(Get("/f"), bytes_ + "more"));
}

TEST_P(ReaderFailuresTest, OldReaderGetsNothingOfANewNamespace) {
  StoreOn(STORAGE_CLASS_MEMORY);
  FileReader cold = Reader("/f");
  StartNameNode();
  DiscardOldNamespace();
  const std::string other = RandomBytes(bytes_.size(), 2);
  ASSERT_THAT(Put("/f", other), Succeeds());
  EXPECT_THAT(ReadRest(cold), Fails(kNotFound, "\"/f\""));
  EXPECT_TRUE(HasBytes(Get("/f"), other));
}

}  // namespace namenode::test
