// Text, quantities and addresses as people write them.

#include <cstdint>
#include <cstdio>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "src/program/address_scope.h"
#include "src/program/config_file.h"
#include "src/program/json.h"
#include "src/program/nearest.h"
#include "src/program/text_file.h"
#include "src/program/units.h"

namespace darpc::program {
namespace {

using ::std::string_literals::operator""s;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

absl::StatusOr<std::string> ReadFileOf(const std::string& bytes) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::tmpfile(), std::fclose);
  std::fwrite(bytes.data(), 1, bytes.size(), file.get());
  std::fflush(file.get());
  return ReadText("/proc/self/fd/" + std::to_string(fileno(file.get())), bytes.size());
}

TEST(ReadText, DropsOnlyALeadingByteOrderMark) {
  const std::string text = "a\u00a0é“日”\u200b🙂\ufeff\r\n";
  EXPECT_EQ(ReadFileOf(text).value(), text);
  EXPECT_EQ(ReadFileOf("\ufeff" + text).value(), text);
  EXPECT_EQ(ReadFileOf("").value(), "");
}

TEST(ReadText, OtherEncodingsAreRefusedWithTheLine) {
  for (const std::string& bytes : {"\xff\xfez\0"s, "z\0"s, "\0z"s, "Zo\xeb"s, "\xed\xa0\x80"s}) {
    EXPECT_THAT(ReadFileOf("first\n" + bytes).status().ToString(),
                HasSubstr("line 2 is not UTF-8; save the file as UTF-8"));
  }
}

TEST(JsonObject, KeepsKeyOrderAndAll64Bits) {
  JsonObject json;
  json.Number("z", std::numeric_limits<uint64_t>::max());
  json.Number("a", std::numeric_limits<int64_t>::min()).Decimal("m", 0.26);
  EXPECT_EQ(json.ToString(), R"({"z": 18446744073709551615, "a": -9223372036854775808, "m": 0.3})");
}

TEST(JsonObject, TextIsAsciiAndBadBytesAlsoComeAsBase64) {
  EXPECT_EQ(JsonObject().Text("a", "é,\n").ToString(), R"({"a": "\u00e9,\n"})");
  EXPECT_EQ(JsonObject().Text("a", "\xe2\x82z").ToCompactString(),
            R"({"a":"\ufffd\ufffdz","a_base64":"4oJ6"})");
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
           {"a = it’s\u00a0“x”", "it’s\u00a0“x”"},
           {"a = '“x”\u200b' # \u00a0", "“x”\u200b"},
           {"a: tcp://[::1]:0", "tcp://[::1]:0"},
           {"a = b=c", "b=c"}}) {
    EXPECT_THAT(ParseConfig(line).value(), ElementsAre(ConfigEntry{1, "", "a", value})) << line;
  }
}

TEST(ParseConfig, LookalikeOfASpaceOrQuoteIsNamed) {
  for (const auto& [line, problem] :
       std::vector<std::pair<std::string, std::string>>{{"a = “x”", "line 1: U+201C"},
                                                        {"a\u00a0= x", "line 1: U+00A0"},
                                                        {"a = x\u00a0# comment", "line 1: U+00A0"},
                                                        {"a = x\u200b", "line 1: U+200B"},
                                                        {"a\n\ufeff[s]", "line 2: U+FEFF"}}) {
    EXPECT_THAT(ParseConfig(line).status().ToString(), HasSubstr(problem)) << line;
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

TEST(AddressScope, OnlyLoopbackAndSharedMemoryStayOnThisHost) {
  for (const char* address : {"127.0.0.1:1", "tcp://127.9.9.9:1", "[::1]:1", "localhost:1",
                              "[::ffff:127.0.0.1]:1", " SHM://0.0.0.0:1"}) {
    EXPECT_EQ(ScopeOf(address), AddressScope::kThisHost) << address;
  }
  for (const char* address : {"0.0.0.0:1", "0:1", "[::]:1", " tcp://0.0.0.0:1 ",
                              "rdma://192.0.2.1:1", "[::ffff:192.0.2.1]:1"}) {
    EXPECT_EQ(ScopeOf(address), AddressScope::kOtherHosts) << address;
  }
  EXPECT_EQ(ScopeOf("no-port"), AddressScope::kUnknown);
}

}  // namespace
}  // namespace darpc::program
