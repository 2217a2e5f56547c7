#include "tests/namenode/client/cluster.h"

namespace namenode::test {

using std::chrono::milliseconds;

class WriterFailuresTest : public ClusterTest {
 protected:
  // During the start-up grace period, the NameNode expects more datanodes.
  void EndGracePeriod() { Advance(std::chrono::seconds(4)); }
};
NAMENODE_ON_EVERY_NETWORK(WriterFailuresTest);

TEST_P(WriterFailuresTest, DatanodeThatFailsOrIsFullIsAvoided) {
  AddDatanode(STORAGE_CLASS_MEMORY).spy.Fail("BeginWrite", absl::ResourceExhaustedError("full"));
  AddDatanode(STORAGE_CLASS_MEMORY).spy.Fail("Seal", absl::InternalError("broken"));
  AddDatanode(STORAGE_CLASS_MEMORY).server->Shutdown(absl::ZeroDuration());
  const TestDatanode& sound = AddDatanode(STORAGE_CLASS_MEMORY);
  for (int i = 0; i < 5; ++i) {
    ASSERT_THAT(Put("/f", "bytes"), Succeeds());
    EXPECT_EQ(Must(client().Locate("/f").Get()).blocks(0).datanode_id(), Raw(sound.node->id()));
    EXPECT_TRUE(HasBytes(Get("/f"), "bytes"));
  }
}

TEST_P(WriterFailuresTest, FullDiskIsAvoidedForAnotherButNeverForMemoryAndIsTheWholeCause) {
  AddDatanode(STORAGE_CLASS_MEMORY);
  AddDatanode(STORAGE_CLASS_DISK).spy.Fail("Write", absl::ResourceExhaustedError("no space left"));
  EndGracePeriod();
  const absl::Status put = Put("/f", "bytes");
  EXPECT_THAT(put, Fails(kResourceExhausted, "did not take a block"));
  EXPECT_THAT(std::string(put.message()), testing::EndsWith("no space left"));
  AddDatanode(STORAGE_CLASS_DISK);
  for (int i = 0; i < 2; ++i) EXPECT_THAT(Put("/f", "bytes"), Succeeds());
}

TEST_P(WriterFailuresTest, AvoidedDatanodeGetsAnotherChanceWhenOthersAreFull) {
  TestDatanode& large = AddDatanode(STORAGE_CLASS_MEMORY);
  AddDatanode(STORAGE_CLASS_MEMORY, 8192);
  EndGracePeriod();
  large.spy.Fail("BeginWrite", absl::InternalError("broken"));
  FileWriter writer = Writer("/f", {.mode = WRITE_MODE_CREATE});
  for (int i = 0; i < 3; ++i) {
    if (i == 2) large.spy.Before("BeginWrite", {});
    ASSERT_THAT(writer.Write("x").Get(), Succeeds());
    ASSERT_THAT(writer.Flush().Get(), Succeeds());
  }
  EXPECT_EQ(large.spy.calls("BeginWrite"), 2);
  EXPECT_TRUE(HasBytes(Get("/f"), "xxx"));
}

TEST_P(WriterFailuresTest, FailureOfTheOnlyDatanodeIsReportedAndLasts) {
  AddDatanode(STORAGE_CLASS_DISK).spy.Fail("Write", absl::InternalError("bad\x1b sector"));
  EndGracePeriod();
  FileWriter writer = Writer("/f");
  ASSERT_THAT(writer.Write("bytes").Get(), Succeeds());
  const absl::Status closed = writer.Close().Get().status();
  EXPECT_THAT(closed, Fails(kUnavailable, "bad\\x1b sector"));
  EXPECT_THAT(closed, Fails(kUnavailable, "\"/f\""));
  EXPECT_EQ(writer.Write("more").Get(), closed);
  EXPECT_TRUE(Eventually([&] { return usage().leases() == 0; }));
}

TEST_P(WriterFailuresTest, NoRoomLeavesNoNode) {
  AddDatanode(STORAGE_CLASS_MEMORY, 8192);
  EndGracePeriod();
  EXPECT_THAT(client().OpenWriter("/f", {.expected_size = 10'000}).Get(),
              Fails(kResourceExhausted, "\"/f\""));
  EXPECT_THAT(Put("/f", RandomBytes(10'000)),
              Fails(kResourceExhausted, "\"/f\": there is no room"));
  EXPECT_THAT(client().Stat("/f").Get(), Fails(kNotFound, ""));
}

TEST_P(WriterFailuresTest, OpenAndAllocateWaitForDatanodesToGather) {
  darpc::Future<FileWriter> opening = client().OpenWriter("/a", {.expected_size = 1});
  ASSERT_TRUE(Eventually([&] { return namenode_spy_.calls("Open") > 2; }));
  FileWriter writer = Writer("/b");
  ASSERT_THAT(writer.Write("bytes").Get(), Succeeds());
  darpc::Future<Attributes> closing = writer.Close();
  ASSERT_TRUE(Eventually([&] { return namenode_spy_.calls("AllocateBlock") > 2; }));
  AddDatanode(STORAGE_CLASS_MEMORY);
  EXPECT_THAT(opening.Get(), Succeeds());
  EXPECT_THAT(closing.Get(), Succeeds());
}

TEST_P(WriterFailuresTest, WaitingEndsWithTheNameNodesText) {
  const Client hasty = Connect(absl::Milliseconds(200));
  absl::Status opened;
  ASSERT_TRUE(Eventually([&] {
    opened = hasty.OpenWriter("/f", {.expected_size = 1}).Get().status();
    return !absl::IsDeadlineExceeded(opened);  // A single call may outlast so short a timeout.
  }));
  EXPECT_THAT(opened, Fails(kUnavailable, "start a datanode-rpc"));
}

TEST_P(WriterFailuresTest, AbsentNameNodeIsNotWaitedFor) {
  const Client patient = Connect(absl::Hours(1));
  StopNameNode();
  ASSERT_TRUE(patient.channel().WaitForState(darpc::ChannelState::kUnavailable, kWaitLimit));
  darpc::Future<FileWriter> opening = patient.OpenWriter("/f");
  ASSERT_TRUE(opening.WaitFor(kWaitLimit));
  const absl::Status opened = opening.Get().status();
  EXPECT_THAT(opened, Fails(kUnavailable, "\"/f\""));
  EXPECT_FALSE(darpc::MayHaveRun(opened));
}

TEST_P(WriterFailuresTest, IdleWriterKeepsItsLease) {
  StartNameNode(/*durable=*/false, milliseconds(80));
  AddDatanode(STORAGE_CLASS_MEMORY);
  FileWriter writer = Writer("/f");
  for (int i = 0; i < 4; ++i) {
    Advance(milliseconds(60));
    const int renewals = namenode_spy_.calls("RenewLeases");
    ASSERT_TRUE(Eventually([&] { return namenode_spy_.calls("RenewLeases") >= renewals + 2; }));
  }
  ASSERT_THAT(writer.Write("bytes").Get(), Succeeds());
  EXPECT_THAT(writer.Close().Get(), Succeeds());
}

TEST_P(WriterFailuresTest, ExpiredLeaseAbortsEvenABufferedWrite) {
  StartNameNode(/*durable=*/false, milliseconds(80));
  FileWriter writer = Writer("/f");
  Advance(milliseconds(81));
  EXPECT_TRUE(Eventually([&] { return !writer.Write("x").Get().ok(); }));
  EXPECT_THAT(writer.Close().Get(), Fails(kAborted, "\"/f\""));
}

TEST_P(WriterFailuresTest, RemovedFileAbortsItsWriter) {
  AddDatanode(STORAGE_CLASS_MEMORY);
  FileWriter writer = Writer("/f", {.mode = WRITE_MODE_CREATE});
  ASSERT_THAT(writer.Write("bytes").Get(), Succeeds());
  ASSERT_THAT(client().Remove("/f").Get(), Succeeds());
  EXPECT_THAT(writer.Flush().Get(), Fails(kAborted, "\"/f\""));
}

TEST_P(WriterFailuresTest, DroppedWriterGivesBackItsLeaseAndBlocks) {
  TestDatanode& datanode = AddDatanode(STORAGE_CLASS_MEMORY);
  {
    FileWriter writer = Writer("/f");
    ASSERT_THAT(writer.Write(RandomBytes(kMaxBlockLength + 1)).Get(), Succeeds());
    ASSERT_TRUE(Eventually([&] { return datanode.spy.calls("BeginWrite") == 1; }));
  }
  EXPECT_TRUE(Eventually([&] { return usage().leases() == 0 && BytesUsed() == 0; }));
  EXPECT_THAT(client().Stat("/f").Get(), Fails(kNotFound, ""));
}

TEST_P(WriterFailuresTest, WriterDroppedWhileItOpensGivesBackItsLease) {
  const auto dropped = std::make_shared<Signal>();
  namenode_spy_.Before("Open", [dropped] {
    EXPECT_TRUE(dropped->Await());
    return absl::OkStatus();
  });
  {
    const darpc::Future<FileWriter> opening = client().OpenWriter("/f");
    ASSERT_TRUE(Eventually([&] { return namenode_spy_.calls("Open") == 1; }));
  }
  dropped->Raise();
  EXPECT_TRUE(Eventually([&] { return namenode_spy_.calls("Abandon") == 1; }));
  EXPECT_TRUE(Eventually([&] { return usage().leases() == 0; }));
}

TEST_P(WriterFailuresTest, DroppedWriteLetsGoOfItsBytesAndEndsTheWriter) {
  FileWriter writer = Writer("/f", {.blocks_in_flight = 1});
  {
    const std::string bytes = RandomBytes(2 * kMaxBlockLength + 1);
    const darpc::Future<> writing = writer.Write(bytes);  // It waits for a datanode.
    EXPECT_THAT(writer.Close().Get(), Fails(kFailedPrecondition, "wait for each future"));
  }
  EXPECT_THAT(writer.Close().Get(), Fails(kCancelled, "\"/f\""));
  EXPECT_TRUE(Eventually([&] { return usage().leases() == 0; }));
}

TEST_P(WriterFailuresTest, OldWriterCannotTouchTheSameEpochOfANewNamespace) {
  AddDatanode(STORAGE_CLASS_MEMORY);
  std::optional<FileWriter> stale = Writer("/stale");
  StartNameNode();
  AwaitLiveDatanodes(1);
  FileWriter fresh = Writer("/fresh");
  ASSERT_THAT(fresh.Write("bytes").Get(), Succeeds());
  EXPECT_THAT(stale->Close().Get(), Fails(kAborted, "\"/stale\""));
  stale.reset();
  ASSERT_THAT(fresh.Close().Get(), Succeeds());
  EXPECT_TRUE(HasBytes(Get("/fresh"), "bytes"));
}

}  // namespace namenode::test
