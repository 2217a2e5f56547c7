#include "tests/transports/process/peer.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <filesystem>

#include "gtest/gtest.h"

namespace darpc::test {

PeerProcess::PeerProcess(std::string role, std::string address) {
  std::array<int, 2> ends = {};
  EXPECT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
  output_ = internal::Fd(ends[0]);
  const internal::Fd input(ends[1]);

  std::string path =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("darpc_test_peer");
  const std::array<char*, 4> arguments = {path.data(), role.data(), address.data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDOUT_FILENO);
  EXPECT_EQ(posix_spawn(&pid_, path.c_str(), &actions, nullptr, arguments.data(), environ), 0);
  posix_spawn_file_actions_destroy(&actions);
}

std::string PeerProcess::ReadLine() const {
  std::string line;
  for (char c = 0; read(output_.get(), &c, 1) == 1 && c != '\n';) line += c;
  return line;
}

void PeerProcess::Pause() const {
  ASSERT_GT(pid_, 0);
  kill(pid_, SIGSTOP);
  waitpid(pid_, nullptr, WUNTRACED);
}

void PeerProcess::Resume() const {
  ASSERT_GT(pid_, 0);
  kill(pid_, SIGCONT);
  waitpid(pid_, nullptr, WCONTINUED);
}

void PeerProcess::Kill() {
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  waitpid(std::exchange(pid_, 0), nullptr, 0);
  output_ = {};
}

std::string Shell(const std::string& command) {
  FILE* pipe = popen(command.c_str(), "re");
  std::string output;
  for (int c = 0; pipe != nullptr && (c = fgetc(pipe)) != EOF;) output += static_cast<char>(c);
  EXPECT_TRUE(pipe != nullptr && pclose(pipe) == 0) << command << ": " << output;
  return output;
}

}  // namespace darpc::test
