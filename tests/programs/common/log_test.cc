#include "src/program/log.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <string>

#include "gmock/gmock.h"
#include "google/protobuf/wrappers.pb.h"
#include "gtest/gtest.h"

namespace darpc::program {
namespace {

// While it lives, stderr is a pipe with no room.
class FullStderr {
 public:
  FullStderr() {
    EXPECT_EQ(pipe(ends_.data()), 0);
    const std::string filler(static_cast<size_t>(fcntl(ends_[1], F_GETPIPE_SZ)), '.');
    EXPECT_EQ(write(ends_[1], filler.data(), filler.size()), std::ssize(filler));
    dup2(ends_[1], STDERR_FILENO);
  }

  ~FullStderr() {
    dup2(original_, STDERR_FILENO);
    for (const int file : {original_, ends_[0], ends_[1]}) close(file);
  }

  std::string ReadLine() const {
    std::string line;
    for (char c = 0; read(ends_[0], &c, 1) == 1 && c != '\n';) line += c;
    return line.substr(line.find_first_not_of('.'));
  }

 private:
  const int original_ = dup(STDERR_FILENO);
  std::array<int, 2> ends_ = {};
};

TEST(ProgramLog, StringThatIsNotUtf8DoesNotWaitForStderr) {
  const FullStderr full;
  const StderrLog log("server", LogLevel::kWarning);
  EXPECT_FALSE(google::protobuf::StringValue().ParseFromString("\x0a\x01\xff"));
  EXPECT_THAT(full.ReadLine(), testing::ContainsRegex("warning. protobuf: .*invalid UTF-8"));
}

#if GOOGLE_PROTOBUF_VERSION < 4022000
TEST(ProgramLog, ProtobufGetsItsHandlerBack) {
  google::protobuf::LogHandler* const own = [](google::protobuf::LogLevel, const char*, int,
                                               const std::string&) {};
  google::protobuf::LogHandler* const original = google::protobuf::SetLogHandler(own);
  {
    const StderrLog log("server", LogLevel::kWarning);
  }
  EXPECT_EQ(google::protobuf::SetLogHandler(original), own);
}
#endif

}  // namespace
}  // namespace darpc::program
