#include "src/transport/common/preamble.h"

#include <string>

#include "gtest/gtest.h"
#include "src/base/limits.h"
#include "tests/protocol/harness/frames.h"
#include "tests/support/checks.h"

namespace darpc::internal::harness {
namespace {

using test::Is;
using test::Must;

constexpr Preamble kSomePreamble = {4096, 64, {0x1122334455667788, 0x99aabbcc}};

std::string PreambleOfVersions(uint8_t oldest, uint8_t newest, const std::string& more = {}) {
  const std::string body = Fields(uint32_t{4096}, uint32_t{64}, kSomePreamble.probe_source.address,
                                  kSomePreamble.probe_source.key, uint16_t{0xffff}) +
                           more;
  return "dRPC" + Fields(oldest, newest, static_cast<uint8_t>(body.size()), uint8_t{0}) + body;
}

void ExpectMismatch(Bytes bytes, std::string_view detail) {
  const absl::Status status = DecodePreamble(bytes).status();
  EXPECT_TRUE(Is(status, absl::StatusCode::kFailedPrecondition, detail));
  EXPECT_EQ(ConnectFailureOf(status), ConnectFailure::kVersionMismatch);
}

TEST(PreambleTest, LayoutIsFixed) {
  EXPECT_EQ(AsText(EncodePreamble(kSomePreamble)), PreambleOfVersions(1, 1));
}

TEST(PreambleTest, PaddingIsIgnored) {
  std::vector<std::byte> bytes = EncodePreamble(kSomePreamble);
  bytes.resize(196, std::byte{0xff});
  EXPECT_EQ(EncodePreamble(Must(DecodePreamble(bytes))), EncodePreamble(kSomePreamble));
}

TEST(PreambleTest, CutShortAnywhereIsAMismatch) {
  const std::vector<std::byte> bytes = EncodePreamble(kSomePreamble);
  for (size_t size = 0; size < bytes.size(); ++size) {
    ExpectMismatch(Bytes(bytes).first(size), size < 8 ? "does not speak darpc" : "cut short");
  }
}

TEST(PreambleTest, CoreIsCarried) {
  EXPECT_EQ(Must(DecodePreamble(EncodePreamble({256, 3, {}, 7}))).core, 7);
  EXPECT_EQ(Must(DecodePreamble(EncodePreamble({256, 3}))).core, std::nullopt);
}

TEST(PreambleTest, StreamIsReadToThePreamblesEndAndNoFurther) {
  const std::vector<std::byte> bytes = EncodePreamble(kSomePreamble);
  for (size_t size = 0; size <= bytes.size(); ++size) {
    EXPECT_EQ(MissingFromPreamble(Bytes(bytes).first(size)), (size < 8 ? 8 : bytes.size()) - size);
  }
}

TEST(PreambleTest, StreamOfAnotherProtocolIsKnownByItsFirstWrongByte) {
  for (const char* start : {"G", "dRx", "GET / HT"}) {
    EXPECT_EQ(MissingFromPreamble(AsBytes(start)), 0) << start;
  }
}

TEST(PreambleTest, AnotherProtocolIsToldFromAnotherVersion) {
  const Bytes foreign = AsBytes("GET / HTTP/1.1\r\nHost: example\r\n\r\n");
  EXPECT_FALSE(IsPreamble(foreign));
  ExpectMismatch(foreign, "does not speak darpc");
  EXPECT_TRUE(IsPreamble(AsBytes(PreambleOfVersions(2, 3))));
}

TEST(PreambleTest, VersionsThatDoNotOverlapAreNamed) {
  ExpectMismatch(AsBytes(PreambleOfVersions(2, 3)), "versions 2 to 3, this side 1 to 1");
  ExpectMismatch(AsBytes(PreambleOfVersions(0, 0)), "versions 0 to 0, this side 1 to 1");
}

TEST(PreambleTest, NewerPeerThatStillSpeaksThisVersionMayAddFields) {
  EXPECT_EQ(Must(DecodePreamble(AsBytes(PreambleOfVersions(1, 7, "more")))).slot_size, 4096);
}

TEST(PreambleTest, SizesAreCheckedAtTheirBounds) {
  EXPECT_TRUE(DecodePreamble(EncodePreamble({kMinSlotSize, kMinReceiveSlots})).ok());
  EXPECT_TRUE(DecodePreamble(EncodePreamble({kMaxSlotSize, kMaxSlots})).ok());
  for (const Preamble& wrong : {Preamble{kMinSlotSize - 1, 64},
                                {kMaxSlotSize + 1, 64},
                                {-1, 64},
                                {4096, kMinReceiveSlots - 1},
                                {4096, kMaxSlots + 1},
                                {4096, -1}}) {
    ExpectMismatch(EncodePreamble(wrong), "out of range");
  }
}

TEST(PreambleTest, PaddedRefusalComesBackAsARejectionWithItsReason) {
  std::vector<std::byte> bytes = EncodeRefusal(absl::ResourceExhaustedError("full"));
  bytes.resize(kMaxPreambleSize);
  const absl::Status status = DecodePreamble(bytes).status();
  EXPECT_TRUE(absl::IsResourceExhausted(status));
  EXPECT_EQ(status.message(), "rejected by the server: full");
  EXPECT_EQ(ConnectFailureOf(status), ConnectFailure::kRejected);
}

TEST(PreambleTest, LongRefusalIsCutToFit) {
  const std::vector<std::byte> bytes = EncodeRefusal(absl::AbortedError(std::string(999, 'r')));
  EXPECT_EQ(bytes.size(), kMaxPreambleSize);
  EXPECT_TRUE(Is(DecodePreamble(bytes), absl::StatusCode::kAborted, "rrr"));
}

TEST(PreambleTest, ServersMismatchIsAMismatchForTheClientToo) {
  const absl::Status at_server = DecodePreamble(AsBytes(PreambleOfVersions(2, 3))).status();
  ExpectMismatch(EncodeRefusal(at_server), "the server reports: version mismatch");
}

TEST(PreambleTest, SidesAgreeOnTheSmallerSlot) {
  EXPECT_EQ(Negotiate(Transport::kShm, {}, {.slot_size = 512}, kSomePreamble).slot_size, 512);
  const LinkInfo info =
      Negotiate(Transport::kShm, {}, {.slot_size = 8192, .receive_queue_depth = 5}, kSomePreamble);
  EXPECT_EQ(info.slot_size, 4096);
  EXPECT_EQ(info.peer_receive_slots, 64);
}

}  // namespace
}  // namespace darpc::internal::harness
