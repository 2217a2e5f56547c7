// The parts of src/program that need no process of their own.

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "src/program/cpu_list.h"
#include "src/program/printable.h"

namespace darpc::program {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Cores, NumbersAndRangesKeepTheirOrder) {
  EXPECT_THAT(ParseCores("7,0,2-4,5-5").value(), ElementsAre(7, 0, 2, 3, 4, 5));
}

TEST(Cores, MalformedListIsRefusedWithAnExample) {
  for (const char* list : {"", ",", "0,", "a", "1a", "-1", "1-", "3-2", "1-2-3", " 1", "+1", "1024",
                           "0-99999999999"}) {
    const absl::Status status = ParseCores(list).status();
    EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument) << list;
    EXPECT_THAT(status.ToString(), HasSubstr("0,2-3")) << list;
  }
}

TEST(Cores, RepeatedCoreIsNamed) {
  EXPECT_THAT(ParseCores("0-3,2").status().ToString(), HasSubstr("core 2 twice"));
}

TEST(Printable, KeepsTextInAnyScript) {
  const std::string text = "a \"b\" \\ é 日本 🙂";
  EXPECT_EQ(Printable(text), text);
}

TEST(Printable, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(Printable(std::string("\0\n\x1b[2J\x7f", 7)), R"(\x00\x0a\x1b[2J\x7f)");
  EXPECT_EQ(Printable("\u009b"), R"(\xc2\x9b)");
  EXPECT_EQ(Printable(std::string{'\xe2', '\x80', '\xae'}), R"(\xe2\x80\xae)");  // Right to left.
}

TEST(Printable, EscapesMalformedUtf8) {
  EXPECT_EQ(Printable("\x9b"), R"(\x9b)");                          // A lone continuation.
  EXPECT_EQ(Printable("\xe6\x97"), R"(\xe6\x97)");                  // Cut short.
  EXPECT_EQ(Printable("\xc3z"), R"(\xc3z)");                        // Interrupted.
  EXPECT_EQ(Printable("\xc0\xaf"), R"(\xc0\xaf)");                  // Overlong.
  EXPECT_EQ(Printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");          // A surrogate.
  EXPECT_EQ(Printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");  // Beyond Unicode.
}

TEST(Printable, QuotingTellsAnEscapeFromItsSpelling) {
  EXPECT_EQ(Quoted("\n\""), R"("\x0a\"")");
  EXPECT_EQ(Quoted(R"(\x0a)"), R"("\\x0a")");
}

}  // namespace
}  // namespace darpc::program
