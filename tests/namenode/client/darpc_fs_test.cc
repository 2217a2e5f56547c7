// darpc-fs against servers in states that the real programs cannot be kept in.

#include <fcntl.h>
#include <sys/wait.h>

#include <array>
#include <cstdio>
#include <fstream>
#include <set>

#include "absl/strings/str_cat.h"
#include "services/namenode/cli/staged_file.h"
#include "tests/namenode/client/cluster.h"

namespace namenode::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct Outcome {
  int exit_status;
  std::string output;  // Both stdout and stderr.
};

Outcome RunFs(const std::string& address, const std::string& arguments) {
  const std::string command = absl::StrCat(
      "'", std::filesystem::read_symlink("/proc/self/exe").replace_filename("darpc-fs").native(),
      "' --namenode ", address, " ", arguments, " 2>&1");
  FILE* const pipe = popen(command.c_str(), "re");
  std::string output;
  for (int byte = 0; (byte = std::fgetc(pipe)) != EOF;) output += static_cast<char>(byte);
  const int status = pclose(pipe);
  return {WEXITSTATUS(status), output};
}

class FsckTest : public ClusterTest {};

TEST_P(FsckTest, BlockOfNoFileIsAnOrphanButOneOfAWriterIsNot) {
  TestDatanode& datanode = AddDatanode(STORAGE_CLASS_DISK);
  Stop(datanode);
  datanode.options.report_interval = absl::Hours(1);  // A report would free the orphan.
  Start(datanode, 0);
  ASSERT_THAT(Put("/file", "bytes"), Succeeds());
  FileWriter writer = Writer("/unfinished");
  ASSERT_THAT(writer.Write(RandomBytes(kMaxBlockLength)).Get(), Succeeds());
  ASSERT_TRUE(Eventually([&] { return datanode.spy.calls("Write") == 2; }));

  const Usage now = usage();
  BlockName orphan;
  orphan.set_namespace_id(now.namespace_id());
  orphan.set_datanode_id(now.datanodes(0).id());
  orphan.set_block_id(123456789);
  const std::array<darpc::Attachment, 1> bytes = {{{darpc::Buffer::FromString("stray")}}};
  const DataNodeRpc::Stub stub(Must(client().ChannelTo(now.datanodes(0))));
  ASSERT_THAT(stub.Write(orphan, {.attachments = bytes}).Get(), Succeeds());

  const Outcome fsck = RunFs(namenode_address(), "fsck");
  EXPECT_EQ(fsck.exit_status, 0);
  EXPECT_THAT(fsck.output, HasSubstr("orphaned: block 123456789 on " + now.datanodes(0).address()));
  EXPECT_THAT(fsck.output, HasSubstr("checked 1 file and 1 block: 1 orphaned block\n"));
}

NAMENODE_ON_EVERY_NETWORK(FsckTest);

class LocalFilesTest : public testing::Test {
 protected:
  std::set<std::string> Contents() const {
    std::set<std::string> paths;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(directory_)) {
      paths.insert(entry.path().lexically_relative(directory_));
    }
    return paths;
  }

  const TempDir scratch_;
  const std::string directory_ = scratch_.path();
};

// Its root lists empty files and directories under names that no node can have.
class MisnamingNameNode final : public NameNodeRpc::Service {
 public:
  explicit MisnamingNameNode(std::vector<std::string> names) : names_(std::move(names)) {}

  absl::Status Stat(darpc::Context&, const StatRequest&, Attributes& reply) override {
    reply.set_type(NODE_TYPE_DIRECTORY);
    return absl::OkStatus();
  }

  absl::Status List(darpc::Context&, const ListRequest& request, ListReply& reply) override {
    const auto add = [&](const std::string& name, NodeType type) {
      Entry& entry = *reply.add_entries();
      entry.set_name(name);
      entry.mutable_attributes()->set_type(type);
    };
    if (request.path() == "/") {
      for (const std::string& name : names_) {
        add(name, NODE_TYPE_DIRECTORY);
        add(name, NODE_TYPE_FILE);
      }
    }
    add("sound", NODE_TYPE_FILE);
    return absl::OkStatus();
  }

  absl::Status Locate(darpc::Context&, const LocateRequest&, LocateReply&) override {
    return absl::OkStatus();
  }

 private:
  const std::vector<std::string> names_;
};

TEST_F(LocalFilesTest, GetSkipsNamesThatWouldLeaveItsTarget) {
  MisnamingNameNode namenode(
      {"", ".", "..", std::string("..\0x", 4), "../beside", directory_ + "/absolute"});
  const darpc::Server server = Must(darpc::Server::Start("shm://127.0.0.1:0", {&namenode}));
  const Outcome get = RunFs(server.address(), "get -r --json / '" + directory_ + "/target'");
  EXPECT_EQ(get.exit_status, 1);
  EXPECT_THAT(get.output, HasSubstr(R"("errors": 12)"));
  EXPECT_THAT(Contents(), ElementsAre("target", "target/sound"));
}

TEST_F(LocalFilesTest, FileUnderATemporaryNameIsPublishedOrLeavesNothing) {
  const LocalFile directory = Must(LocalFile::Open(AT_FDCWD, directory_, O_PATH, directory_));
  const auto stage = [&](std::string_view bytes) {
    auto staged = Must(StagedFile::Create(directory, "file", StagedFile::Staging::kTemporaryName));
    EXPECT_THAT(staged->file().Write(bytes), Succeeds());
    return staged;
  };
  stage("dropped");
  EXPECT_THAT(Contents(), ElementsAre());
  PublishedFiles by_one_command;
  PublishedFiles by_the_next;
  EXPECT_THAT(stage("first")->Publish(by_one_command), Succeeds());
  EXPECT_THAT(stage("second")->Publish(by_the_next), Succeeds());
  EXPECT_THAT(stage("third")->Publish(by_the_next), Fails(kAlreadyExists, "just written"));
  stage("dropped");
  EXPECT_THAT(Contents(), ElementsAre("file"));
  std::string word;
  std::ifstream(directory_ + "/file") >> word;
  EXPECT_EQ(word, "second");
}

}  // namespace
}  // namespace namenode::test
