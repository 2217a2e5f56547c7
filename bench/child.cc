#include "bench/child.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace darpc::bench {

absl::StatusOr<Child> Child::Start(absl::FunctionRef<int()> body) {
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot make a pipe");
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(ends[1], STDOUT_FILENO);
    _exit(getppid() == parent ? body() : 1);
  }
  const int error = errno;
  close(ends[1]);
  Child child(pid, ends[0]);
  if (pid < 0) return absl::ErrnoToStatus(error, "cannot fork");
  return child;
}

absl::StatusOr<Child> Child::StartSelf(std::vector<std::string> arguments) {
  std::vector<char*> argv(arguments.size() + 1);
  std::ranges::transform(arguments, argv.begin(), [](std::string& text) { return text.data(); });
  std::vector<char*> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("DARPC_")) environment.push_back(*entry);
  }
  environment.push_back(nullptr);
  return Start([&] { return execve("/proc/self/exe", argv.data(), environment.data()); });
}

Child::~Child() {
  if (pid_ > 0) {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  if (output_ >= 0) close(output_);
}

std::optional<std::string> Child::ReadLine() const {
  std::string line;
  for (char c = 0; read(output_, &c, 1) == 1; line += c) {
    if (c == '\n') return line;
  }
  return std::nullopt;
}

absl::Status PinTo(int cpu) {
  cpu_set_t cpus = {};
  CPU_SET(cpu, &cpus);
  if (sched_setaffinity(0, sizeof cpus, &cpus) == 0) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("this process may not use CPU ", cpu));
}

}  // namespace darpc::bench
