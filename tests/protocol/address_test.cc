#include "src/base/address.h"

#include <string>

#include "gtest/gtest.h"
#include "tests/support/checks.h"

namespace darpc::internal {
namespace {

using test::Must;

void ExpectInvalidAddress(std::string_view text, std::string_view why) {
  EXPECT_TRUE(test::Is(ParseServerAddress(text), absl::StatusCode::kInvalidArgument, why)) << text;
}

TEST(AddressParsingTest, EachFormPrintsAsItWasWritten) {
  for (const char* text : {"127.0.0.1:9060", "node-1.example_a:1", "[::1]:65535",
                           "shm://localhost:0", "tcp://host:80", "rdma://[2001:db8::1]:9060"}) {
    EXPECT_EQ(Must(ParseServerAddress(text)).ToString(), text);
  }
}

TEST(AddressParsingTest, SpaceAroundAndTheSchemesCaseDoNotMatter) {
  const Address address = Must(ParseServerAddress(" RDMA://[::1]:7\n"));
  EXPECT_EQ(address.transport, Transport::kRdma);
  EXPECT_EQ(address.host, "::1");
  EXPECT_EQ(address.port, 7);
}

TEST(AddressParsingTest, OnlyABareAddressAllowsEveryTransport) {
  const Address bare = Must(ParseServerAddress("host:1"));
  EXPECT_TRUE(bare.Allows(Transport::kShm) && bare.Allows(Transport::kRdma) &&
              bare.Allows(Transport::kTcp));
  EXPECT_FALSE(Must(ParseServerAddress("rdma://host:1")).Allows(Transport::kShm));
}

TEST(AddressParsingTest, ErrorNamesThePartThatIsWrong) {
  for (const char* text : {"", "host", "[::1]", "shm://"}) ExpectInvalidAddress(text, "HOST:PORT");
  for (const char* text : {"http://host:1", "://host:1"}) ExpectInvalidAddress(text, "the scheme");
  for (const char* text : {"h:", "h:65536", "h:-1", "h:+1", "h: 1", "h:0x10", "h:1/path"}) {
    ExpectInvalidAddress(text, "the port");
  }
  for (const char* text : {":1", "::1:1", "a b:1", "[::1:1"})
    ExpectInvalidAddress(text, "the host");
  for (const char* text : {"[]:1", "[host]:1", "[192.0.2.1]:1"}) {
    ExpectInvalidAddress(text, "the brackets");
  }
  ExpectInvalidAddress(std::string(254, 'h') + ":1", "the host");
}

TEST(AddressParsingTest, NulDoesNotEndAHost) {
  using std::string_view_literals::operator""sv;
  ExpectInvalidAddress("host\0x:1"sv, "the host");
  ExpectInvalidAddress("[::1\0x]:1"sv, "the brackets");
}

TEST(AddressParsingTest, ErrorQuotesTheTextSafely) {
  ExpectInvalidAddress("a\x1b[2J", R"("a\x1b[2J")");
  EXPECT_LT(ParseServerAddress(std::string(100'000, '?')).status().message().size(), 500);
}

TEST(AddressParsingTest, ClientTakesAList) {
  const std::vector<Address> addresses = Must(ParseClientAddresses("a:1, shm://b:2"));
  ASSERT_EQ(addresses.size(), 2);
  EXPECT_EQ(addresses[0].ToString(), "a:1");
  EXPECT_EQ(addresses[1].ToString(), "shm://b:2");
}

TEST(AddressParsingTest, ClientTakesNeitherPortZeroNorAnEmptyEntry) {
  for (const char* text : {"a:0", "a:1,", ",a:1", "a:1,,b:2"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(ParseClientAddresses(text).status())) << text;
  }
}

}  // namespace
}  // namespace darpc::internal
