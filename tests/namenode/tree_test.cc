#include "services/namenode/tree.h"

#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "services/namenode/protocol.h"
#include "tests/namenode/matchers.h"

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
class TreeTest : public ::testing::Test {
 protected:
  TreeTest() {
    EXPECT_THAT(tree_.Mkdir("/dir/sub", /*parents=*/true), Succeeds());
    EXPECT_THAT(Mkdir("/empty"), Succeeds());
    EXPECT_THAT(Create("/dir/sub/leaf"), Succeeds());
    EXPECT_THAT(Create("/file"), Succeeds());
    at_start_ = Snapshot();
    now_ns_ = kLater;
  }

  static constexpr int64_t kLater = 1000;

  absl::StatusOr<Attributes> Mkdir(std::string_view path) { return tree_.Mkdir(path, false); }
  absl::StatusOr<Attributes> Create(std::string_view path) { return tree_.Create(path, false); }
  absl::Status Rename(std::string_view from, std::string_view to) {
    return tree_.Rename(from, to, /*into_directory=*/false);
  }
  Attributes Stat(std::string_view path) const { return tree_.Stat(path).value(); }

  std::vector<std::string> Names(std::string_view path, std::string_view after = "") const {
    std::vector<std::string> names;
    const auto add = [&](std::string_view name, const Attributes&) {
      names.emplace_back(name);
      return true;
    };
    EXPECT_THAT(tree_.List(path, after, add), Succeeds());
    return names;
  }

  // The path, identity and time of every node.
  std::string Snapshot(const std::string& path = "/") const {
    const Attributes node = Stat(path);
    std::string text = absl::StrCat(path, " ", node.id(), " ", node.modified_ns(), "\n");
    if (node.type() == NODE_TYPE_FILE) return text;
    for (const std::string& name : Names(path)) text += Snapshot(absl::StrCat(path, "/", name));
    return text;
  }

  void ExpectUnchanged() const { EXPECT_EQ(Snapshot(), at_start_); }

  int64_t now_ns_ = 1;
  Tree tree_{[this] { return absl::FromUnixNanos(now_ns_); }};
  std::string at_start_;
};

TEST_F(TreeTest, StatTellsTypeAndEntries) {
  EXPECT_EQ(Stat("/").type(), NODE_TYPE_DIRECTORY);
  EXPECT_EQ(Stat("/").entries(), 3);
  EXPECT_EQ(Stat("/dir/sub/leaf").type(), NODE_TYPE_FILE);
}

TEST_F(TreeTest, ErrorsNameThePartOfThePathAtFault) {
  EXPECT_THAT(tree_.Stat("/nope"), Fails(kNotFound, R"("/nope": no such file or directory)"));
  EXPECT_THAT(tree_.Stat("/dir/a/b"), Fails(kNotFound, R"("/dir/a" does not exist)"));
  EXPECT_THAT(tree_.Stat("/file/a"), Fails(kFailedPrecondition, R"("/file" is a file)"));
}

TEST_F(TreeTest, ErrorsCarryNoControlCharacters) {
  EXPECT_THAT(tree_.Stat("/a\n\x1b[2J"), Fails(kNotFound, R"("/a\x0a\x1b[2J")"));
}

TEST_F(TreeTest, DoubledSlashesCountAsOne) {
  EXPECT_EQ(Stat("//dir///sub").id(), Stat("/dir/sub").id());
}

TEST_F(TreeTest, TrailingSlashDemandsADirectory) {
  EXPECT_THAT(tree_.Stat("/dir/"), Succeeds());
  EXPECT_THAT(tree_.Stat("/file/"), Fails(kFailedPrecondition, "not a directory"));
  EXPECT_THAT(Create("/new/"), Fails(kFailedPrecondition, "ends in /"));
  EXPECT_THAT(Rename("/file", "/new/"), Fails(kFailedPrecondition, "ends in /"));
  ExpectUnchanged();
  EXPECT_THAT(Mkdir("/new/"), Succeeds());
}

TEST_F(TreeTest, MalformedPathsAreRefused) {
  EXPECT_THAT(Create(""), Fails(kInvalidArgument, "start it with /"));
  EXPECT_THAT(Create("dir/a"), Fails(kInvalidArgument, "start it with /"));
  EXPECT_THAT(Create("/dir/."), Fails(kInvalidArgument, "not names"));
  EXPECT_THAT(Create("/dir/../a"), Fails(kInvalidArgument, "not names"));
  EXPECT_THAT(Create(std::string("/a\0b", 4)), Fails(kInvalidArgument, "NUL"));
  ExpectUnchanged();
}

TEST_F(TreeTest, NameMayHave255BytesAndNoMore) {
  EXPECT_THAT(Create("/" + std::string(255, 'x')), Succeeds());
  EXPECT_THAT(Create("/" + std::string(256, 'x')), Fails(kInvalidArgument, "the limit is 255"));
}

TEST_F(TreeTest, PathMayHave4096BytesAndNoMore) {
  EXPECT_THAT(tree_.Mkdir(PathOfLength(4097), true), Fails(kInvalidArgument, "the limit is 4096"));
  ExpectUnchanged();
  EXPECT_THAT(tree_.Mkdir(PathOfLength(4096), true), Succeeds());
}

TEST_F(TreeTest, ListOrdersNamesAsUnsignedBytesAndResumesAfterOne) {
  for (const char* name : {"\xff", "b", "-a", "...", "a\nb"}) {
    ASSERT_THAT(Create(absl::StrCat("/empty/", name)), Succeeds());
  }
  EXPECT_THAT(Names("/empty"), ElementsAre("-a", "...", "a\nb", "b", "\xff"));
  EXPECT_THAT(Names("/empty", "b"), ElementsAre("\xff"));
  EXPECT_THAT(Names("/empty", "aa"), ElementsAre("b", "\xff"));
}

TEST_F(TreeTest, ListRefusesAFile) {
  EXPECT_THAT(tree_.List("/file", "", [](std::string_view, const Attributes&) { return true; }),
              Fails(kFailedPrecondition, "not a directory"));
}

TEST_F(TreeTest, MkdirAndCreateNeedAParentAndAFreeName) {
  EXPECT_THAT(Mkdir("/a/b"), Fails(kNotFound, R"("/a" does not exist)"));
  EXPECT_THAT(Create("/a/b"), Fails(kNotFound, R"("/a" does not exist)"));
  for (const char* path : {"/", "/dir", "/file"}) {
    EXPECT_THAT(Mkdir(path), Fails(kAlreadyExists, "already exists"));
    EXPECT_THAT(Create(path), Fails(kAlreadyExists, "already exists"));
  }
  ExpectUnchanged();
}

TEST_F(TreeTest, MkdirWithParentsAcceptsADirectoryButNoFile) {
  EXPECT_EQ(tree_.Mkdir("/dir/sub", true).value().id(), Stat("/dir/sub").id());
  EXPECT_THAT(tree_.Mkdir("/file", true), Fails(kAlreadyExists, "already exists"));
  EXPECT_THAT(tree_.Mkdir("/file/a/b", true), Fails(kFailedPrecondition, "not a directory"));
  EXPECT_THAT(tree_.Mkdir("/a/b/..", true), Fails(kInvalidArgument, "not names"));
  ExpectUnchanged();
}

TEST_F(TreeTest, TouchSetsOnlyTheTimeOfWhatExists) {
  const uint64_t id = Stat("/file").id();
  EXPECT_EQ(tree_.Create("/file", /*touch=*/true).value().id(), id);
  EXPECT_EQ(Stat("/file").modified_ns(), kLater);
  EXPECT_NE(Stat("/").modified_ns(), kLater);
}

TEST_F(TreeTest, DirectoryTimeFollowsItsEntries) {
  ASSERT_THAT(Create("/empty/a"), Succeeds());
  EXPECT_EQ(Stat("/empty").modified_ns(), now_ns_++);
  ASSERT_THAT(Rename("/empty/a", "/dir/a"), Succeeds());
  EXPECT_EQ(Stat("/empty").modified_ns(), now_ns_);
  EXPECT_EQ(Stat("/dir").modified_ns(), now_ns_++);
  ASSERT_THAT(tree_.Remove("/dir/a", false), Succeeds());
  EXPECT_EQ(Stat("/dir").modified_ns(), now_ns_);
}

TEST_F(TreeTest, IdsAreNotReused) {
  const uint64_t id = Stat("/file").id();
  ASSERT_THAT(tree_.Remove("/file", false), Succeeds());
  EXPECT_NE(Create("/file").value().id(), id);
}

TEST_F(TreeTest, RenameCarriesTheSubtree) {
  const uint64_t id = Stat("/dir/sub/leaf").id();
  ASSERT_THAT(Rename("/dir", "/empty/moved"), Succeeds());
  EXPECT_EQ(Stat("/empty/moved/sub/leaf").id(), id);
  EXPECT_THAT(Names("/"), ElementsAre("empty", "file"));
}

TEST_F(TreeTest, RenameReplacesAFileOrAnEmptyDirectory) {
  const uint64_t id = Stat("/file").id();
  ASSERT_THAT(Rename("/file", "/dir/sub/leaf"), Succeeds());
  ASSERT_THAT(Rename("/dir", "/empty"), Succeeds());
  EXPECT_EQ(Stat("/empty/sub/leaf").id(), id);
  EXPECT_THAT(Names("/"), ElementsAre("empty"));
}

TEST_F(TreeTest, RenameOntoItselfDoesNothing) {
  EXPECT_THAT(Rename("/dir", "//dir/"), Succeeds());
  EXPECT_THAT(tree_.Rename("/file", "/", /*into_directory=*/true), Succeeds());
  ExpectUnchanged();
}

TEST_F(TreeTest, RenameIntoADirectoryKeepsTheName) {
  ASSERT_THAT(tree_.Rename("/file", "/empty", /*into_directory=*/true), Succeeds());
  ASSERT_THAT(tree_.Rename("/dir/sub/", "/empty/", /*into_directory=*/true), Succeeds());
  EXPECT_THAT(Names("/empty"), ElementsAre("file", "sub"));
}

TEST_F(TreeTest, RenameRefusesCycles) {
  EXPECT_THAT(Rename("/dir", "/dir/sub/new"), Fails(kFailedPrecondition, "into itself"));
  EXPECT_THAT(tree_.Rename("/dir", "/dir", true), Fails(kFailedPrecondition, "into itself"));
  EXPECT_THAT(Rename("/", "/new"), Fails(kFailedPrecondition, "root"));
  ExpectUnchanged();
}

TEST_F(TreeTest, RenameThatFailsAtTheDestinationKeepsTheSource) {
  EXPECT_THAT(Rename("/file", "/a/b"), Fails(kNotFound, "does not exist"));
  EXPECT_THAT(Rename("/file", "/empty"), Fails(kFailedPrecondition, "is a directory"));
  EXPECT_THAT(Rename("/dir", "/file"), Fails(kFailedPrecondition, "is a file"));
  EXPECT_THAT(Rename("/empty", "/dir"), Fails(kFailedPrecondition, "not empty"));
  EXPECT_THAT(Rename("/dir/sub", "/"), Fails(kFailedPrecondition, "not empty"));
  EXPECT_THAT(Rename("/file", "/.."), Fails(kInvalidArgument, "not names"));
  ExpectUnchanged();
}

TEST_F(TreeTest, RenameKeepsEveryDescendantWithinThePathLimit) {
  const std::string below = PathOfLength(kMaxPathBytes - 4);
  ASSERT_THAT(tree_.Mkdir("/a" + below, true), Succeeds());
  EXPECT_THAT(Rename("/a", "/abcd"), Fails(kFailedPrecondition, "limit of 4096"));
  EXPECT_THAT(Rename("/a", "/abc"), Succeeds());
  EXPECT_THAT(tree_.Stat("/abc" + below), Succeeds());
}

TEST_F(TreeTest, PathLimitFollowsMovesAndRemovals) {
  ASSERT_THAT(tree_.Mkdir("/a" + PathOfLength(kMaxPathBytes - 6), true), Succeeds());
  ASSERT_THAT(Rename("/a", "/dir/a"), Succeeds());
  EXPECT_THAT(Rename("/dir", "/dirs"), Fails(kFailedPrecondition, "limit of 4096"));
  ASSERT_THAT(tree_.Remove("/dir/a", true), Succeeds());
  EXPECT_THAT(Rename("/dir", "/dirs"), Succeeds());
}

TEST_F(TreeTest, RenameIntoADirectoryCountsTheAddedName) {
  const std::string deep = PathOfLength(kMaxPathBytes - 4);
  ASSERT_THAT(tree_.Mkdir(deep, true), Succeeds());
  EXPECT_THAT(tree_.Rename("/file", deep, true), Fails(kFailedPrecondition, "limit of 4096"));
}

TEST_F(TreeTest, RemoveTakesAFullDirectoryOnlyIfRecursive) {
  EXPECT_THAT(tree_.Remove("/dir", false), Fails(kFailedPrecondition, "not empty"));
  EXPECT_THAT(tree_.Remove("/", true), Fails(kFailedPrecondition, "root"));
  EXPECT_THAT(tree_.Remove("/nope", true), Fails(kNotFound, "no such file"));
  ExpectUnchanged();
  EXPECT_THAT(tree_.Remove("/dir", true), Succeeds());
  EXPECT_THAT(tree_.Remove("/empty", false), Succeeds());
  EXPECT_THAT(tree_.Remove("/file", false), Succeeds());
  EXPECT_THAT(Names("/"), IsEmpty());
}

TEST_F(TreeTest, RenameIsAtomicToOtherThreads) {
  ASSERT_THAT(Create("/empty/a"), Succeeds());
  const std::jthread mover([this] {
    for (int i = 0; i < 1000; ++i) {
      EXPECT_THAT(Rename("/empty/a", "/empty/b"), Succeeds());
      EXPECT_THAT(Rename("/empty/b", "/empty/a"), Succeeds());
    }
  });
  for (int i = 0; i < 2000; ++i) ASSERT_EQ(Names("/empty").size(), 1);
}

TEST(Node, DeepChainIsDestroyedWithoutOverflowingTheStack) {
  constexpr int kDepth = 500'000;  // Far more frames than a stack holds.
  auto top = std::make_unique<Node>(0, Node::Kind::kDirectory, 0);
  Node* bottom = top.get();
  for (int i = 1; i <= kDepth; ++i) {
    bottom = (bottom->children["d"] = std::make_unique<Node>(i, Node::Kind::kDirectory, 0)).get();
  }
  EXPECT_NO_FATAL_FAILURE(top.reset());
}

}  // namespace
}  // namespace namenode
