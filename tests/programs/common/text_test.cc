// Text, quantities and addresses as people write them.

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "src/program/config_file.h"
#include "src/program/nearest.h"
#include "src/program/reach.h"
#include "src/program/text_file.h"
#include "src/program/units.h"

namespace darpc::program {
namespace {

using ::std::string_literals::operator""s;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(DecodeText, EveryEncodingGivesTheSameUtf8) {
  const std::string text = "aé日🙂\r\n";
  const std::string little = "a\0\xe9\0\xe5\x65\x3d\xd8\x42\xde\r\0\n\0"s;
  const std::string big = "\0a\0\xe9\x65\xe5\xd8\x3d\xde\x42\0\r\0\n"s;
  for (const std::string& bytes :
       {text, "\xef\xbb\xbf" + text, little, big, "\xff\xfe" + little, "\xfe\xff" + big}) {
    EXPECT_EQ(DecodeText(bytes).value(), text);
  }
  EXPECT_EQ(DecodeText("").value(), "");
}

TEST(DecodeText, WhatIsNotTextIsRefused) {
  for (const std::string& bytes : {"\xff\xfez"s, "\xff\xfe\x3d\xd8"s, "\xff\xfe\x42\xde\x42\xde"s,
                                   "ab\0c"s, "\xff\xfe\0\0z\0\0\0"s}) {
    EXPECT_THAT(DecodeText(bytes).status().ToString(), HasSubstr("save it as UTF-8"));
  }
}

TEST(ReadText, ErrorNamesTheFileAndTheCause) {
  EXPECT_EQ(ReadText("/no/such", 9).status().message(),
            R"(cannot read "/no/such": No such file or directory)");
  EXPECT_EQ(ReadText("/", 9).status().message(), R"(cannot read "/": Is a directory)");
  EXPECT_EQ(ReadText("/dev/zero", 9).status().message(),
            R"(cannot read "/dev/zero": it has more than 9 bytes)");
}

TEST(ParseSize, UnitsArePowersOf1024) {
  for (const char* text : {"4GiB", "4g", "4 GB", "4Gi", " 4096m ", "4294967296", "04.0G"}) {
    EXPECT_EQ(ParseSize(text).value(), uint64_t{4} << 30) << text;
  }
  EXPECT_EQ(ParseSize("1.5g").value(), uint64_t{3} << 29);
  EXPECT_EQ(ParseSize(".1k").value(), 102);
  EXPECT_EQ(ParseSize("0").value(), 0);
}

TEST(ParseSize, OverflowIsAnError) {
  EXPECT_EQ(ParseSize("18446744073709551615").value(), std::numeric_limits<uint64_t>::max());
  EXPECT_EQ(ParseSize("15.5e").value(), uint64_t{31} << 59);
  for (const char* text : {"18446744073709551616", "16e", "17179869184g"}) {
    EXPECT_THAT(ParseSize(text).status().ToString(), HasSubstr("too large")) << text;
  }
}

TEST(ParseSize, MalformedSizeIsRefused) {
  for (const char* text : {"", "g", ".g", "-1", "1.5", "1,5g", "1.2.3g", "4gg", "1e3", "0x10"}) {
    EXPECT_THAT(ParseSize(text).status().ToString(), HasSubstr("is not a size")) << text;
  }
}

TEST(ExactSize, TakesTheLargestUnitThatDivides) {
  EXPECT_EQ(ExactSize(0), "0");
  EXPECT_EQ(ExactSize(1025), "1025");
  EXPECT_EQ(ExactSize(3 << 19), "1536KiB");
  EXPECT_EQ(ExactSize(uint64_t{1} << 63), "8EiB");
}

TEST(ParseDuration, TakesUnitsOrSeconds) {
  for (const char* text : {"90", "90s", "90 sec", "1.5 min", "1m 30s", "90000MS"}) {
    EXPECT_EQ(ParseDuration(text).value(), absl::Seconds(90)) << text;
  }
  EXPECT_EQ(ParseDuration("inf").value(), absl::InfiniteDuration());
  for (const char* text : {"", "s", "-1s", "nan", "1,5s", "5 days", "9000000000000000000h"}) {
    EXPECT_FALSE(ParseDuration(text).ok()) << text;
  }
}

TEST(Nearest, FindsSlipsAndPartsButNotStrangers) {
  const std::vector<std::string> names = {"cores", "key-file", "listen", "list"};
  EXPECT_EQ(Nearest("corse", names), "cores");
  EXPECT_EQ(Nearest("KEYFILE", names), "key-file");
  EXPECT_EQ(Nearest("key", names), "key-file");
  EXPECT_EQ(Nearest("lsit", names), "list");
  EXPECT_EQ(Nearest("colour", names), std::nullopt);
  EXPECT_EQ(Nearest("", names), std::nullopt);
}

TEST(ParseConfig, ValuesKeepCommasSpacesAndQuotedComments) {
  for (const auto& [line, value] : std::vector<std::pair<std::string, std::string>>{
           {"a=0,1", "0,1"},
           {"\t a  =  my file#2 \t# comment", "my file#2"},
           {R"(a = " x # y " ; "comment")", " x # y "},
           {R"(a = 'C:\it's')", R"(C:\it's)"},
           {"a\u00a0= “x”", "x"},
           {"a: tcp://[::1]:0", "tcp://[::1]:0"},
           {"a = b=c", "b=c"}}) {
    EXPECT_THAT(ParseConfig(line).value(), ElementsAre(ConfigEntry{1, "", "a", value})) << line;
  }
}

TEST(ParseConfig, CountsLinesWhateverEndsThem) {
  EXPECT_THAT(ParseConfig("# a = 1\r\n---\r\nb\r[ s ] # c\nd = 2").value(),
              ElementsAre(ConfigEntry{3, "", "b", std::nullopt}, ConfigEntry{5, "s", "d", "2"}));
}

TEST(ParseConfig, MalformedLineIsNamed) {
  for (const char* line : {"= 1", "a 1", "a = \"1", "a = \"1\" 2", "[s"}) {
    EXPECT_THAT(ParseConfig("\n"s + line).status().ToString(), HasSubstr("line 2: ")) << line;
  }
}

TEST(Reach, OnlyLoopbackAndSharedMemoryStayOnThisHost) {
  for (const char* address : {"127.0.0.1:1", "tcp://127.9.9.9:1", "[::1]:1", "localhost:1",
                              "[::ffff:127.0.0.1]:1", " SHM://0.0.0.0:1"}) {
    EXPECT_EQ(ReachOf(address), Reach::kThisHost) << address;
  }
  for (const char* address : {"0.0.0.0:1", "0:1", "[::]:1", " tcp://0.0.0.0:1 ",
                              "rdma://192.0.2.1:1", "[::ffff:192.0.2.1]:1"}) {
    EXPECT_EQ(ReachOf(address), Reach::kOtherHosts) << address;
  }
  EXPECT_EQ(ReachOf("no-port"), Reach::kUnknown);
}

}  // namespace
}  // namespace darpc::program
