// Tests operations on names and file data when nothing fails.

#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "tests/namenode/client/cluster.h"

namespace namenode::test {

class FilesTest : public ClusterTest {
 protected:
  void CheckRandomRanges(StorageClass storage_class);
};
NAMENODE_ON_EVERY_NETWORK(FilesTest);

constexpr StorageClass kBothClasses[] = {STORAGE_CLASS_MEMORY, STORAGE_CLASS_DISK};

darpc::Task<> CopyThrough(Client client, std::string path, std::string bytes) {
  absl::StatusOr<FileWriter> writer =
      co_await client.OpenWriter(path, {.expected_size = bytes.size()});
  if (!writer.ok()) co_return writer.status();
  const absl::Status written = co_await writer->Write(bytes);
  if (!written.ok()) co_return written;
  const absl::StatusOr<Attributes> closed = co_await writer->Close();
  if (!closed.ok()) co_return closed.status();
  absl::StatusOr<FileReader> reader = co_await client.OpenReader(path);
  if (!reader.ok()) co_return reader.status();
  for (std::string_view rest = bytes;;) {
    const absl::StatusOr<darpc::Buffer> piece = co_await reader->Next();
    if (!piece.ok()) co_return piece.status();
    if (piece->empty() && rest.empty()) co_return absl::OkStatus();
    if (piece->empty() || !rest.starts_with(piece->text())) co_return absl::InternalError(path);
    rest.remove_prefix(piece->size());
  }
}

TEST_P(FilesTest, EachCallCarriesItsFlag) {
  EXPECT_THAT(client().Mkdir("/a/b").Get(), Fails(kNotFound, "/a"));
  EXPECT_THAT(client().MkdirWithParents("/a/b").Get(), Succeeds());
  EXPECT_THAT(client().Create("/f").Get(), Succeeds());
  EXPECT_THAT(client().Create("/f").Get(), Fails(kAlreadyExists, "/f"));
  EXPECT_THAT(client().Touch("/f").Get(), Succeeds());
  EXPECT_THAT(client().Rename("/f", "/a").Get(), Fails(kFailedPrecondition, ""));
  EXPECT_THAT(client().Move("/f", "/a").Get(), Succeeds());
  EXPECT_EQ(Must(client().Stat("/a/f").Get()).type(), NODE_TYPE_FILE);
  const ListReply page = Must(client().List("/a", "b").Get());
  ASSERT_EQ(page.entries_size(), 1);
  EXPECT_EQ(page.entries(0).name(), "f");
  EXPECT_THAT(client().Remove("/a").Get(), Fails(kFailedPrecondition, "/a"));
  EXPECT_THAT(client().RemoveRecursively("/a").Get(), Succeeds());
  EXPECT_THAT(client().OpenReader("/a/f").Get(), Fails(kNotFound, "/a/f"));
}

TEST_P(FilesTest, PathLargerThanASlotGetsThePathLimit) {
  const std::string path(100'000, '/');
  EXPECT_THAT(client().Stat(path).Get(), Fails(kInvalidArgument, "4096"));
  EXPECT_THAT(client().Rename("/a", path).Get(), Fails(kInvalidArgument, "4096"));
  EXPECT_THAT(client().OpenReader(path).Get(), Fails(kInvalidArgument, "4096"));
  EXPECT_THAT(client().OpenWriter(path).Get(), Fails(kInvalidArgument, "4096"));
  EXPECT_EQ(namenode_spy_.all_calls(), 0);
}

TEST_P(FilesTest, SizesAroundEveryBoundaryComeBack) {
  const std::string random_bytes = RandomBytes(kMaxBlockLength + 1);
  for (const StorageClass storage_class : kBothClasses) AddDatanode(storage_class);
  for (const StorageClass storage_class : kBothClasses) {
    for (const size_t boundary : {size_t{1}, size_t{kChunkBytes}, kMiB / 4, kMiB, 4 * kMiB}) {
      for (const size_t size : {boundary - 1, boundary, boundary + 1}) {
        SCOPED_TRACE(absl::StrCat(size, " bytes in class ", storage_class));
        const std::string_view bytes(random_bytes.data(), size);
        ASSERT_THAT(Put("/f", bytes, {.storage_class = storage_class}), Succeeds());
        EXPECT_TRUE(HasBytes(Get("/f"), bytes));
        const LocateReply file = Must(client().Locate("/f").Get());
        EXPECT_EQ(file.blocks_size(), (size + kMaxBlockLength - 1) / kMaxBlockLength);
        for (const Datanode& at : file.datanodes()) EXPECT_EQ(at.storage_class(), storage_class);
      }
    }
  }
}

TEST_P(FilesTest, ExpectedSizeIsOnlyAHint) {
  AddDatanode(STORAGE_CLASS_MEMORY);
  const std::string bytes = RandomBytes(100'000);
  for (const uint64_t expected : {0, 1, 50'000, 100'000, 9'000'000}) {
    FileWriter writer = Writer("/f", {.expected_size = expected});
    for (size_t at = 0; at < bytes.size(); at += 777) {
      ASSERT_THAT(writer.Write(std::string_view(bytes).substr(at, 777)).Get(), Succeeds());
    }
    EXPECT_EQ(Must(writer.Close().Get()).size(), bytes.size());
    EXPECT_TRUE(HasBytes(Get("/f"), bytes));
  }
}

TEST_P(FilesTest, FlushAndAppendShowWhatWasWritten) {
  AddDatanode(STORAGE_CLASS_MEMORY);
  FileWriter writer = Writer("/f", {.mode = WRITE_MODE_CREATE});
  ASSERT_THAT(writer.Write("one").Get(), Succeeds());
  EXPECT_TRUE(HasBytes(Get("/f"), ""));
  ASSERT_THAT(writer.Flush().Get(), Succeeds());
  ASSERT_THAT(writer.Flush().Get(), Succeeds());
  FileReader early = Reader("/f");
  ASSERT_THAT(writer.Write("two").Get(), Succeeds());
  ASSERT_THAT(writer.Close().Get(), Succeeds());
  EXPECT_THAT(writer.Write("late").Get(), Fails(kFailedPrecondition, "closed"));
  ASSERT_THAT(Put("/f", "three", {.mode = WRITE_MODE_APPEND}), Succeeds());
  EXPECT_TRUE(HasBytes(Get("/f"), "onetwothree"));
  EXPECT_TRUE(HasBytes(ReadRest(early), "one"));
}

TEST_P(FilesTest, ReplacementAppearsOnlyAtClose) {
  AddDatanode(STORAGE_CLASS_MEMORY);
  ASSERT_THAT(Put("/f", "old"), Succeeds());
  FileWriter writer = Writer("/f");
  ASSERT_THAT(writer.Write("new").Get(), Succeeds());
  EXPECT_THAT(writer.Flush().Get(), Fails(kFailedPrecondition, "WRITE_MODE_CREATE"));
  EXPECT_TRUE(HasBytes(Get("/f"), "old"));
  ASSERT_THAT(writer.Close().Get(), Succeeds());
  EXPECT_TRUE(HasBytes(Get("/f"), "new"));
}

void FilesTest::CheckRandomRanges(StorageClass storage_class) {
  for (int i = 0; i < 2; ++i) AddDatanode(storage_class);
  std::mt19937_64 random(7);
  std::string bytes;
  FileWriter writer = Writer("/f", {.mode = WRITE_MODE_CREATE});
  for (const size_t size : {1, 4095, 4097, 700'001, 2, 5'000'000, 8192, 123'456}) {
    const std::string part = RandomBytes(size, random());
    ASSERT_THAT(writer.Write(part).Get(), Succeeds());
    ASSERT_THAT(writer.Flush().Get(), Succeeds());
    bytes += part;
  }
  const LocateReply file = Must(client().Locate("/f").Get());
  ASSERT_EQ(file.datanodes_size(), 2);

  FileReader reader = Reader("/f", {.read_ahead = 300'000, .cached_blocks = 3});
  std::vector<std::pair<std::string_view, darpc::Future<darpc::Buffer>>> reads;
  for (int i = 0; i < 300; ++i) {
    const uint64_t edge = file.blocks(i % file.blocks_size()).offset();
    const uint64_t offset = i % 2 == 0 ? random() % bytes.size() : edge - random() % (edge + 1) % 9;
    const size_t length = random() % (size_t{1} << random() % 20);
    reads.emplace_back(std::string_view(bytes).substr(offset, length),
                       reader.ReadAt(offset, length));
  }
  for (auto& [expected, read] : reads) ASSERT_TRUE(HasBytes(TextOf(std::move(read)), expected));
  EXPECT_TRUE(HasBytes(TextOf(reader.ReadAt(0, SIZE_MAX)), bytes));
  EXPECT_TRUE(HasBytes(ReadRest(reader), bytes));
}

TEST_P(FilesTest, RandomRangesOverUnevenBlocksInMemoryAgreeWithTheOriginal) {
  CheckRandomRanges(STORAGE_CLASS_MEMORY);
}

TEST_P(FilesTest, RandomRangesOverUnevenBlocksOnDiskAgreeWithTheOriginal) {
  CheckRandomRanges(STORAGE_CLASS_DISK);
}

TEST_P(FilesTest, ReadPastTheEndGivesNothingAndAllocatesNothing) {
  AddDatanode(STORAGE_CLASS_MEMORY);
  ASSERT_THAT(Put("/f", "abc"), Succeeds());
  FileReader reader = Reader("/f", {.read_ahead = 0});
  EXPECT_TRUE(HasBytes(TextOf(reader.ReadAt(2, 100)), "c"));
  EXPECT_TRUE(HasBytes(TextOf(reader.ReadAt(3, 1)), ""));
  EXPECT_TRUE(HasBytes(TextOf(reader.ReadAt(UINT64_MAX, SIZE_MAX)), ""));
  EXPECT_TRUE(HasBytes(ReadRest(reader), "abc"));
  EXPECT_TRUE(HasBytes(TextOf(reader.Next()), ""));
  EXPECT_EQ(BytesUsed(), 4096);
}

TEST_P(FilesTest, FileOfMoreBlocksThanAPageComesBack) {
  if (GetParam().transport != darpc::Transport::kShm) GTEST_SKIP() << "once is enough";
  AddDatanode(STORAGE_CLASS_MEMORY);
  const std::string bytes = RandomBytes(kMaxBlocksLocated + 1);
  FileWriter writer = Writer("/f", {.mode = WRITE_MODE_CREATE});
  for (const char& byte : bytes) {
    ASSERT_THAT(writer.Write({&byte, 1}).Get(), Succeeds());
    ASSERT_THAT(writer.Flush().Get(), Succeeds());
  }
  EXPECT_TRUE(HasBytes(Get("/f"), bytes));
  EXPECT_EQ(namenode_spy_.calls("Locate"), 2);
}

TEST_P(FilesTest, RepeatedReadsOfMemoryMakeNoCall) {
  TestDatanode& datanode = AddDatanode(STORAGE_CLASS_MEMORY);
  const std::string bytes = RandomBytes(100'000);
  ASSERT_THAT(Put("/f", bytes), Succeeds());
  FileReader reader = Reader("/f");
  ASSERT_TRUE(HasBytes(TextOf(reader.ReadAt(0, 1)), bytes.substr(0, 1)));
  const int calls = datanode.spy.all_calls();
  {
    FileReader other = Reader("/f");
    ASSERT_TRUE(HasBytes(ReadRest(other), bytes));
  }
  std::optional<CoreBlocker> blocker;
  if (GetParam().transport == darpc::Transport::kRdma) blocker.emplace(*datanode.server);
  for (size_t at = 0; at < bytes.size(); at += 9'999) {
    ASSERT_TRUE(HasBytes(TextOf(reader.ReadAt(at, 5000)), bytes.substr(at, 5000)));
  }
  EXPECT_EQ(datanode.spy.all_calls(), calls + 1) << "only the other reader asks for its grant";
}

TEST_P(FilesTest, ReaderWithASmallCacheAsksForEachGrantOnce) {
  TestDatanode& datanode = AddDatanode(STORAGE_CLASS_MEMORY);
  const std::string block = RandomBytes(20'000);
  ASSERT_THAT(client().Create("/f").Get(), Succeeds());
  std::string bytes;
  for (int i = 0; i < 5; ++i, bytes += block) {
    ASSERT_THAT(Put("/f", block, {.mode = WRITE_MODE_APPEND}), Succeeds());
  }
  FileReader reader = Reader("/f", {.read_ahead = 4096, .cached_blocks = 1});
  EXPECT_TRUE(HasBytes(ReadRest(reader), bytes));
  EXPECT_EQ(datanode.spy.calls("BeginRead"), 5);
}

TEST_P(FilesTest, GrantsBeyondTheBoundAreReleasedAndTheRestWithTheReader) {
  TestDatanode& datanode = AddDatanode(STORAGE_CLASS_MEMORY);
  ASSERT_THAT(client().Create("/f").Get(), Succeeds());
  for (int i = 0; i < 5; ++i) ASSERT_THAT(Put("/f", "x", {.mode = WRITE_MODE_APPEND}), Succeeds());
  {
    FileReader reader = Reader("/f", {.cached_blocks = 2});
    for (const int at : {0, 1, 0, 2, 0, 3, 0, 4}) {
      ASSERT_TRUE(HasBytes(TextOf(reader.ReadAt(at, 1)), "x"));
    }
    EXPECT_EQ(datanode.spy.calls("BeginRead"), 5);
    EXPECT_TRUE(Eventually([&] { return datanode.spy.calls("Release") == 3; }));
  }
  EXPECT_TRUE(Eventually([&] { return datanode.spy.calls("Release") == 5; }));
}

TEST_P(FilesTest, ThreadsShareAClientAndAFile) {
  AddDatanode(STORAGE_CLASS_MEMORY);
  ASSERT_THAT(Put("/shared", "bytes"), Succeeds());
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([this, path = absl::StrCat("/", i)] {
      EXPECT_THAT(CopyThrough(client(), path, RandomBytes(300'000)).Get(), Succeeds());
      for (int round = 0; round < 100; ++round) ASSERT_TRUE(HasBytes(Get("/shared"), "bytes"));
    });
  }
}

TEST_P(FilesTest, ServersCoreUsesAClient) {
  for (const StorageClass storage_class : kBothClasses) AddDatanode(storage_class);
  const darpc::Server server = Must(darpc::Server::Start(GetParam().AddressOf(0), {}));
  const darpc::Core core = server.cores()[0];
  darpc::Promise<> promise;
  darpc::Future<> copied = promise.TakeFuture();
  core.Post([&, client = client()] {
    CopyThrough(client, "/f", RandomBytes(5 * kMiB)).Then([&](const absl::Status& status) {
      EXPECT_TRUE(core.IsCurrent());
      promise.Set(status);
    });
  });
  EXPECT_THAT(copied.Get(), Succeeds());
}

TEST_P(FilesTest, FuturesOutliveTheirClientWriterAndReader) {
  AddDatanode(STORAGE_CLASS_MEMORY);
  darpc::Future<FileWriter> opening = Connect().OpenWriter("/f");
  std::optional<FileWriter> writer = Must(opening.Get());
  ASSERT_THAT(writer->Write("bytes").Get(), Succeeds());
  darpc::Future<Attributes> closing = writer->Close();
  writer.reset();
  ASSERT_THAT(closing.Get(), Succeeds());
  darpc::Future<darpc::Buffer> next = Must(Connect().OpenReader("/f").Get()).Next();
  EXPECT_TRUE(HasBytes(TextOf(std::move(next)), "bytes"));
}

TEST_P(FilesTest, CancelledReadsLoseNothing) {
  for (const StorageClass storage_class : kBothClasses) AddDatanode(storage_class);
  const std::string bytes = RandomBytes(5 * kMiB);
  ASSERT_THAT(Put("/f", bytes), Succeeds());
  FileReader reader = Reader("/f", {.read_ahead = kMiB / 2});
  std::string read;
  for (int round = 0; read.size() < bytes.size(); ++round) {
    static_cast<void>(reader.ReadAt(4 * kMiB - 10, 20));
    darpc::Future<darpc::Buffer> next = reader.Next();
    if (round % 3 != 2) next.Cancel();
    const absl::StatusOr<std::string> piece = TextOf(std::move(next));
    if (!absl::IsCancelled(piece.status()) || round % 3 == 2) read += Must(piece);
    ASSERT_EQ(reader.position(), read.size());
  }
  EXPECT_TRUE(HasBytes(read, bytes));
}

TEST_P(FilesTest, GibibyteHoldsTwentyThousandSmallFiles) {
  if (GetParam().transport != darpc::Transport::kShm) GTEST_SKIP() << "once is enough";
  constexpr int kFiles = 20'000;
  AddDatanode(STORAGE_CLASS_MEMORY, 1024 * kMiB);
  const std::string random_bytes = RandomBytes(kFiles + 10'240);
  std::array<darpc::Task<>, 64> copies;
  for (size_t i = 0; i < kFiles + copies.size(); ++i) {
    darpc::Task<>& copy = copies[i % copies.size()];
    if (copy.valid()) {
      ASSERT_THAT(copy.Get(), Succeeds());
    }
    if (i < kFiles)
      copy = CopyThrough(client(), absl::StrCat("/", i), random_bytes.substr(i, 10'240));
  }
  EXPECT_EQ(usage().files(), kFiles);
  EXPECT_EQ(BytesUsed(), uint64_t{kFiles} * 12'288);
}

}  // namespace namenode::test
