// Tests paths, and the operations on them.

#include <deque>
#include <string>
#include <thread>

#include "absl/strings/str_cat.h"
#include "tests/namenode/server/fixture.h"

namespace namenode {
namespace {

using enum absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

// A path of exactly `bytes` bytes.
std::string PathOfLength(size_t bytes) {
  std::string path(bytes, 'x');
  for (size_t i = 0; i + 1 < bytes; i += 200) path[i] = '/';
  return path;
}

// Starts with /dir/sub/leaf and /file, which are files, and the directory /empty.
class Names : public OnEachStore {
 protected:
  Names() {
    Start();
    EXPECT_THAT(client_->Mkdir("/dir/sub", /*parents=*/true), Succeeds());
    EXPECT_THAT(client_->Mkdir("/empty"), Succeeds());
    EXPECT_THAT(client_->Create("/dir/sub/leaf"), Succeeds());
    EXPECT_THAT(client_->Create("/file"), Succeeds());
    at_start_ = client_->Snapshot();
  }

  Attributes Stat(const std::string& path) const { return client_->Stat(path).value(); }
  void ExpectUnchanged() const { EXPECT_EQ(client_->Snapshot(), at_start_); }

  // Puts `count` names of `bytes` bytes in /empty.
  void Fill(int count, size_t bytes) const {
    std::vector<darpc::Future<Attributes>> calls;
    CreateRequest request;
    for (int i = 0; i < count; ++i) {
      request.set_path(absl::StrCat("/empty/", 10000 + i, std::string(bytes - 5, 'x')));
      calls.push_back(client_->stub().Create(request));
    }
    ASSERT_THAT(darpc::WhenAll(std::move(calls)).Get(), Succeeds());
  }

  std::string at_start_;
};
NAMENODE_ON_EVERY_STORE(Names);

TEST_P(Names, StatTellsTypeAndEntries) {
  EXPECT_EQ(Stat("/").type(), NODE_TYPE_DIRECTORY);
  EXPECT_EQ(Stat("/").entries(), 3);
  EXPECT_EQ(Stat("/dir/sub/leaf").type(), NODE_TYPE_FILE);
}

TEST_P(Names, ErrorsNameThePartOfThePathAtFault) {
  EXPECT_THAT(client_->Stat("/nope"), Fails(kNotFound, R"("/nope": no such file or directory)"));
  EXPECT_THAT(client_->Stat("/dir/a/b"), Fails(kNotFound, R"("/dir/a" does not exist)"));
  EXPECT_THAT(client_->Stat("/file/a"), Fails(kFailedPrecondition, R"("/file" is a file)"));
}

// There are so many files that some predictions of `FindEach` are wrong.
TEST_P(Names, StatsThatArriveTogetherEachGetTheirOwnAnswer) {
  constexpr int kFiles = 3000;
  constexpr int kAtOnce = 20;
  Fill(kFiles, 5);
  const uint64_t directory = Stat("/dir/sub").id();

  std::string after;
  for (int first = 0; first < kFiles; first += kAtOnce) {
    const ListReply listed = client_->List("/empty", after, 2000).value();
    ASSERT_GE(listed.entries_size(), kAtOnce);
    after = listed.entries(kAtOnce - 1).name();
    std::deque<darpc::Future<Attributes>> calls;
    const darpc::Batch batch(client_->channel());
    for (int i = 0; i < kAtOnce; ++i) {
      const std::string& name = listed.entries(i).name();
      for (const std::string& path : {"/empty/" + name, "/dir/" + name, "/empty/" + name + "/",
                                      std::string("/dir/sub"), std::string("/"), name}) {
        StatRequest request;
        request.set_path(path);
        calls.push_back(client_->stub().Stat(request));
      }
    }
    const auto next = [&calls] {
      absl::StatusOr<Attributes> reply = calls.front().Get();
      calls.pop_front();
      return reply;
    };
    for (int i = 0; i < kAtOnce; ++i) {
      const Entry& entry = listed.entries(i);
      ASSERT_EQ(next().value().id(), entry.attributes().id());
      ASSERT_THAT(next(), Fails(kNotFound, "/dir/" + entry.name()));
      ASSERT_THAT(next(), Fails(kFailedPrecondition, entry.name() + "\" is a file"));
      ASSERT_EQ(next().value().id(), directory);
      ASSERT_EQ(next().value().entries(), 3);
      ASSERT_THAT(next(), Fails(kInvalidArgument, entry.name()));
    }
  }
}

TEST_P(Names, ErrorsCarryNoControlCharacters) {
  EXPECT_THAT(client_->Stat("/a\n\x1b[2J"), Fails(kNotFound, R"("/a\x0a\x1b[2J")"));
}

TEST_P(Names, DoubledSlashesCountAsOne) {
  EXPECT_EQ(Stat("//dir///sub").id(), Stat("/dir/sub").id());
}

TEST_P(Names, TrailingSlashDemandsADirectory) {
  EXPECT_THAT(client_->Stat("/dir/"), Succeeds());
  EXPECT_THAT(client_->Stat("/file/"), Fails(kFailedPrecondition, "not a directory"));
  EXPECT_THAT(client_->Create("/new/"), Fails(kFailedPrecondition, "ends in /"));
  EXPECT_THAT(client_->Rename("/file", "/new/"), Fails(kFailedPrecondition, "ends in /"));
  ExpectUnchanged();
  EXPECT_THAT(client_->Mkdir("/new/"), Succeeds());
}

TEST_P(Names, MalformedPathsAreRefused) {
  EXPECT_THAT(client_->Create(""), Fails(kInvalidArgument, "start it with /"));
  EXPECT_THAT(client_->Create("dir/a"), Fails(kInvalidArgument, "start it with /"));
  EXPECT_THAT(client_->Create("/dir/."), Fails(kInvalidArgument, "not names"));
  EXPECT_THAT(client_->Create("/dir/../a"), Fails(kInvalidArgument, "not names"));
  EXPECT_THAT(client_->Create(std::string("/a\0b", 4)), Fails(kInvalidArgument, "NUL"));
  ExpectUnchanged();
}

TEST_P(Names, NameMayHave255BytesAndNoMore) {
  EXPECT_THAT(client_->Create("/" + std::string(255, 'x')), Succeeds());
  EXPECT_THAT(client_->Create("/" + std::string(256, 'x')),
              Fails(kInvalidArgument, "the limit is 255"));
}

TEST_P(Names, PathMayHave4096BytesAndNoMore) {
  EXPECT_THAT(client_->Mkdir(PathOfLength(4097), true),
              Fails(kInvalidArgument, "the limit is 4096"));
  ExpectUnchanged();
  EXPECT_THAT(client_->Mkdir(PathOfLength(4096), true), Succeeds());
}

TEST_P(Names, ListOrdersNamesAsUnsignedBytesAndResumesAfterOne) {
  for (const char* name : {"\xff", "b", "-a", "...", "a\nb"}) {
    ASSERT_THAT(client_->Create(absl::StrCat("/empty/", name)), Succeeds());
  }
  EXPECT_THAT(client_->Names("/empty"), ElementsAre("-a", "...", "a\nb", "b", "\xff"));
  EXPECT_EQ(client_->List("/empty", "b").value().entries().at(0).name(), "\xff");
  EXPECT_EQ(client_->List("/empty", "aa").value().entries_size(), 2);
}

TEST_P(Names, ListRefusesAFile) {
  EXPECT_THAT(client_->List("/file"), Fails(kFailedPrecondition, "not a directory"));
}

TEST_P(Names, MkdirAndCreateNeedAParentAndAFreeName) {
  EXPECT_THAT(client_->Mkdir("/a/b"), Fails(kNotFound, R"("/a" does not exist)"));
  EXPECT_THAT(client_->Create("/a/b"), Fails(kNotFound, R"("/a" does not exist)"));
  for (const char* path : {"/", "/dir", "/file"}) {
    EXPECT_THAT(client_->Mkdir(path), Fails(kAlreadyExists, "already exists"));
    EXPECT_THAT(client_->Create(path), Fails(kAlreadyExists, "already exists"));
  }
  ExpectUnchanged();
}

TEST_P(Names, MkdirWithParentsAcceptsADirectoryButNoFile) {
  EXPECT_EQ(client_->Mkdir("/dir/sub", true).value().id(), Stat("/dir/sub").id());
  EXPECT_THAT(client_->Mkdir("/file", true), Fails(kAlreadyExists, "already exists"));
  EXPECT_THAT(client_->Mkdir("/file/a/b", true), Fails(kFailedPrecondition, "not a directory"));
  EXPECT_THAT(client_->Mkdir("/a/b/..", true), Fails(kInvalidArgument, "not names"));
  ExpectUnchanged();
}

TEST_P(Names, TouchSetsOnlyTheTimeOfWhatExists) {
  const Attributes file = Stat("/file");
  const Attributes root = Stat("/");
  EXPECT_EQ(client_->Create("/file", /*touch=*/true).value().id(), file.id());
  EXPECT_GT(Stat("/file").modified_ns(), file.modified_ns());
  EXPECT_EQ(Stat("/").modified_ns(), root.modified_ns());
}

TEST_P(Names, DirectoryTimeFollowsItsEntries) {
  const int64_t made = client_->Create("/empty/a").value().modified_ns();
  EXPECT_EQ(Stat("/empty").modified_ns(), made);
  ASSERT_THAT(client_->Rename("/empty/a", "/dir/a"), Succeeds());
  const int64_t moved = Stat("/dir").modified_ns();
  EXPECT_GT(moved, made);
  EXPECT_EQ(Stat("/empty").modified_ns(), moved);
  ASSERT_THAT(client_->Remove("/dir/a"), Succeeds());
  EXPECT_GT(Stat("/dir").modified_ns(), moved);
}

TEST_P(Names, IdsAreNotReused) {
  const uint64_t id = Stat("/file").id();
  ASSERT_THAT(client_->Remove("/file", false), Succeeds());
  EXPECT_NE(client_->Create("/file").value().id(), id);
}

TEST_P(Names, RenameCarriesTheSubtree) {
  const uint64_t id = Stat("/dir/sub/leaf").id();
  ASSERT_THAT(client_->Rename("/dir", "/empty/moved"), Succeeds());
  EXPECT_EQ(Stat("/empty/moved/sub/leaf").id(), id);
  EXPECT_THAT(client_->Names("/"), ElementsAre("empty", "file"));
}

TEST_P(Names, RenameReplacesAFileOrAnEmptyDirectory) {
  const uint64_t id = Stat("/file").id();
  ASSERT_THAT(client_->Rename("/file", "/dir/sub/leaf"), Succeeds());
  ASSERT_THAT(client_->Rename("/dir", "/empty"), Succeeds());
  EXPECT_EQ(Stat("/empty/sub/leaf").id(), id);
  EXPECT_THAT(client_->Names("/"), ElementsAre("empty"));
}

TEST_P(Names, RenameOntoItselfDoesNothing) {
  EXPECT_THAT(client_->Rename("/dir", "//dir/"), Succeeds());
  EXPECT_THAT(client_->Rename("/file", "/", /*into=*/true), Succeeds());
  ExpectUnchanged();
}

TEST_P(Names, RenameIntoADirectoryKeepsTheName) {
  ASSERT_THAT(client_->Rename("/file", "/empty", /*into=*/true), Succeeds());
  ASSERT_THAT(client_->Rename("/dir/sub/", "/empty/", /*into=*/true), Succeeds());
  EXPECT_THAT(client_->Names("/empty"), ElementsAre("file", "sub"));
}

TEST_P(Names, RenameRefusesCycles) {
  EXPECT_THAT(client_->Rename("/dir", "/dir/sub/new"), Fails(kFailedPrecondition, "into itself"));
  EXPECT_THAT(client_->Rename("/dir", "/dir", true), Fails(kFailedPrecondition, "into itself"));
  EXPECT_THAT(client_->Rename("/", "/new"), Fails(kFailedPrecondition, "root"));
  ExpectUnchanged();
}

TEST_P(Names, RenameThatFailsAtTheDestinationKeepsTheSource) {
  EXPECT_THAT(client_->Rename("/file", "/a/b"), Fails(kNotFound, "does not exist"));
  EXPECT_THAT(client_->Rename("/file", "/empty"), Fails(kFailedPrecondition, "is a directory"));
  EXPECT_THAT(client_->Rename("/dir", "/file"), Fails(kFailedPrecondition, "is a file"));
  EXPECT_THAT(client_->Rename("/empty", "/dir"), Fails(kFailedPrecondition, "not empty"));
  EXPECT_THAT(client_->Rename("/dir/sub", "/"), Fails(kFailedPrecondition, "not empty"));
  EXPECT_THAT(client_->Rename("/file", "/.."), Fails(kInvalidArgument, "not names"));
  ExpectUnchanged();
}

TEST_P(Names, RenameKeepsEveryDescendantWithinThePathLimit) {
  const std::string below = PathOfLength(kMaxPathBytes - 4);
  ASSERT_THAT(client_->Mkdir("/a" + below, true), Succeeds());
  EXPECT_THAT(client_->Rename("/a", "/abcd"), Fails(kFailedPrecondition, "limit of 4096"));
  EXPECT_THAT(client_->Rename("/a", "/abc"), Succeeds());
  EXPECT_THAT(client_->Stat("/abc" + below), Succeeds());
}

TEST_P(Names, PathLimitFollowsMovesAndRemovals) {
  ASSERT_THAT(client_->Mkdir("/a" + PathOfLength(kMaxPathBytes - 6), true), Succeeds());
  ASSERT_THAT(client_->Rename("/a", "/dir/a"), Succeeds());
  EXPECT_THAT(client_->Rename("/dir", "/dirs"), Fails(kFailedPrecondition, "limit of 4096"));
  ASSERT_THAT(client_->Remove("/dir/a", true), Succeeds());
  EXPECT_THAT(client_->Rename("/dir", "/dirs"), Succeeds());
}

TEST_P(Names, RenameIntoADirectoryCountsTheAddedName) {
  const std::string deep = PathOfLength(kMaxPathBytes - 4);
  ASSERT_THAT(client_->Mkdir(deep, true), Succeeds());
  EXPECT_THAT(client_->Rename("/file", deep, true), Fails(kFailedPrecondition, "limit of 4096"));
}

TEST_P(Names, RemoveTakesAFullDirectoryOnlyIfRecursive) {
  EXPECT_THAT(client_->Remove("/dir", false), Fails(kFailedPrecondition, "not empty"));
  EXPECT_THAT(client_->Remove("/", true), Fails(kFailedPrecondition, "root"));
  EXPECT_THAT(client_->Remove("/nope", true), Fails(kNotFound, "no such file"));
  ExpectUnchanged();
  EXPECT_THAT(client_->Remove("/dir", true), Succeeds());
  EXPECT_THAT(client_->Remove("/empty", false), Succeeds());
  EXPECT_THAT(client_->Remove("/file", false), Succeeds());
  EXPECT_THAT(client_->Names("/"), IsEmpty());
}

TEST_P(Names, RenameIsAtomicToOtherThreads) {
  ASSERT_THAT(client_->Create("/empty/a"), Succeeds());
  const std::jthread mover([this] {
    const BlockingClient other(address());
    for (int i = 0; i < 100; ++i) {
      EXPECT_THAT(other.Rename("/empty/a", "/empty/b"), Succeeds());
      EXPECT_THAT(other.Rename("/empty/b", "/empty/a"), Succeeds());
    }
  });
  for (int i = 0; i < 1000; ++i) ASSERT_EQ(client_->Names("/empty").size(), 1);
}

TEST_P(Names, NameMayHoldEveryByteButSlashAndNul) {
  std::string name;
  for (int byte = 1; byte < 256; ++byte) {
    if (byte != '/') name += static_cast<char>(byte);
  }
  ASSERT_THAT(client_->Create("/empty/" + name), Succeeds());
  EXPECT_THAT(client_->Names("/empty"), ElementsAre(name));
}

TEST_P(Names, PageKeepsToItsBudgetButAlwaysAdvances) {
  Fill(200, kMaxNameBytes);
  const auto page = [&](uint32_t bytes) { return client_->List("/empty", "", bytes).value(); };
  for (uint32_t budget = 500; budget < 900; ++budget)
    ASSERT_LE(page(budget).ByteSizeLong(), budget);
  EXPECT_LE(page(0).ByteSizeLong(), kDefaultPageBytes);
  EXPECT_LE(page(UINT32_MAX).ByteSizeLong(), kMaxPageBytes);
  EXPECT_EQ(page(1).entries_size(), 1);
  EXPECT_EQ(client_->Names("/empty").size(), 200);
}

TEST_P(Names, RemovedTreeIsGoneAtOnceAndFreedLater) {
  Fill(3000, 5);
  std::string deep = "/empty";
  while (deep.size() < kMaxPathBytes) deep += "/d";
  ASSERT_THAT(client_->Mkdir(deep, /*parents=*/true), Succeeds());
  ASSERT_THAT(client_->Remove("/empty", /*recursive=*/true), Succeeds());
  EXPECT_EQ(client_->Mkdir("/empty").value().entries(), 0);
  EXPECT_TRUE(Eventually([&] {
    const Usage usage = client_->GetUsage();
    return usage.files() == 2 && usage.directories() == 4;
  }));
}

TEST_P(Names, FullNamespaceRefusesGrowthAndNothingElse) {
  options_.max_namespace_size = 10'000;
  Start();
  ASSERT_THAT(client_->Mkdir("/many"), Succeeds());
  int files = 0;
  while (files < 100 && client_->Create(absl::StrCat("/many/", files)).ok()) ++files;
  EXPECT_GT(files, 30);
  EXPECT_THAT(client_->Create("/one-more"), Fails(kResourceExhausted, "--max-namespace-size"));
  EXPECT_THAT(client_->Mkdir("/a/b", /*parents=*/true), Fails(kResourceExhausted, "is full"));
  EXPECT_THAT(client_->Rename("/many/1", "/many/longer"), Fails(kResourceExhausted, "is full"));

  EXPECT_THAT(client_->Create("/many/0", /*touch=*/true), Succeeds());
  EXPECT_THAT(client_->Rename("/many/1", "/x"), Succeeds());
  EXPECT_THAT(client_->Stat("/x"), Succeeds());
  EXPECT_THAT(client_->Remove("/many", /*recursive=*/true), Succeeds());
  EXPECT_TRUE(Eventually([this] { return client_->Create("/one-more").ok(); }));
}

TEST_P(Names, StoreThatIsLargerThanTheLimitOpensWhole) {
  if (GetParam() == "Memory") GTEST_SKIP() << "there is no store";
  const std::string before = client_->Snapshot();
  options_.max_namespace_size = 1;
  Start();
  EXPECT_EQ(client_->Snapshot(), before);
}

}  // namespace
}  // namespace namenode
