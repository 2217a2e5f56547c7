// Tests many small blocks. An emulated machine is too slow for these tests.

#include <deque>

#include "tests/namenode/datanode/fixture.h"

namespace namenode::datanode_test {
namespace {

using ScaleTest = DatanodeFixture;

TEST_P(ScaleTest, AGibibyteOfMemoryHoldsTwentyThousandSmallFiles) {
  options_.capacity = 1 << 30;
  StartDataNode();
  DatanodeConnection peer = Connect();
  BeginWriteRequest request;
  request.set_bytes(StoredBytes(10 << 10));
  for (int first = 1; first <= 20000; first += 200) {
    std::vector<darpc::Future<BlockGrant>> grants;
    std::vector<darpc::Future<DataNodeDone>> seals;
    for (int id = first; id < first + 200; ++id) {
      *request.mutable_block() = Name(id);
      grants.push_back(peer.stub.BeginWrite(request));
    }
    ASSERT_THAT(darpc::WhenAll(std::move(grants)).Get(), Succeeds());
    for (int id = first; id < first + 200; ++id) seals.push_back(peer.stub.Seal(Name(id)));
    ASSERT_THAT(darpc::WhenAll(std::move(seals)).Get(), Succeeds());
  }
  EXPECT_EQ(List(peer).size(), 20000);
}

TEST_P(ScaleTest, ADiskTakesNineThousandBlocksWithSixtyFourInFlight) {
  UseDisk();
  options_.capacity = 1 << 30;
  StartDataNode();
  DatanodeConnection peer = Connect();
  std::deque<darpc::Future<DataNodeDone>> writes;
  for (int id = 1; id <= 9000 || !writes.empty(); ++id) {
    if (id <= 9000) writes.push_back(peer.StartWrite(Name(id), Pattern(3000, id)));
    if (id < 64) continue;
    ASSERT_THAT(writes.front().Get(), Succeeds());
    writes.pop_front();
  }
  EXPECT_EQ(List(peer).size(), 9000);
  for (int id = 1; id <= 9000; id += 499) {
    EXPECT_EQ(Must(Get(peer, Name(id), 3000)), Pattern(3000, id));
  }
}

INSTANTIATE_TEST_SUITE_P(On, ScaleTest, testing::Values(darpc::test::Networks().front()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace namenode::datanode_test
