#include "src/base/text.h"

#include <string>

#include "darpc/log.h"
#include "gtest/gtest.h"

namespace darpc::internal {
namespace {

TEST(TextTest, TruncatedKeepsWhatFits) {
  EXPECT_EQ(Truncated("abc", 3), "abc");
  EXPECT_EQ(Truncated("abc", 2), "ab");
  EXPECT_EQ(Truncated("abc", 0), "");
}

TEST(TextTest, TruncatedNeverSplitsACharacter) {
  for (const std::string character : {"é", "€", "𝄞"}) {
    const std::string text = character + character;
    for (size_t limit = 0; limit < text.size(); ++limit) {
      EXPECT_EQ(Truncated(text, limit), limit < character.size() ? "" : character);
    }
  }
}

TEST(TextTest, TruncatedGivesUpLittleOfWhatIsNotUtf8) {
  EXPECT_EQ(Truncated(std::string(20, '\x80'), 10).size(), 7);
}

TEST(TextTest, PrintableEscapesEveryControlCharacter) {
  EXPECT_EQ(Printable(std::string_view("a\0\n\x1f\x7f", 5)), R"(a\x00\x0a\x1f\x7f)");
  EXPECT_EQ(Printable("\u0080\u009f"), R"(\xc2\x80\xc2\x9f)");
}

TEST(TextTest, PrintableEscapesLineSeparatorsAndWhatIsNotUtf8) {
  EXPECT_EQ(Printable("\u2028"), R"(\xe2\x80\xa8)");
  EXPECT_EQ(Printable("\x9b cut \xc2"), R"(\x9b cut \xc2)");
}

TEST(TextTest, PrintableKeepsAllElse) {
  for (const char* text : {"", " ~\\", "\u00a0é€𝄞"}) EXPECT_EQ(Printable(text), text);
}

}  // namespace
}  // namespace darpc::internal
