// Tests that no acknowledged change is lost when the process is killed or the power fails.

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "tests/namenode/server/faulty_disk.h"
#include "tests/namenode/server/model.h"

namespace namenode {
namespace {

constexpr int kCrashes = 100;

// Runs clients that each change their own directory, and remember which changes were acknowledged.
class Workload {
 public:
  // Runs the clients for a random number of operations, and then calls `crash`.
  void RunUntil(const std::string& address, absl::FunctionRef<void()> crash) {
    std::atomic<int> left = std::uniform_int_distribution(1, 60)(random_);
    std::vector<BlockingClient> callers;
    for (size_t i = 0; i < clients_.size(); ++i) {
      ASSERT_THAT(callers.emplace_back(address).Mkdir(TopOf(i), /*parents=*/true), Succeeds());
    }
    std::vector<std::jthread> threads(clients_.size());
    for (size_t i = 0; i < clients_.size(); ++i) {
      threads[i] = std::jthread([&, i, seed = random_()] { Work(callers[i], i, seed, left); });
    }
    EXPECT_TRUE(Eventually([&] { return left <= 0; }));
    crash();
  }

  // Checks that every acknowledged change is there. The operation that the crash cut off may be
  // too.
  void Check(const BlockingClient& caller) {
    for (size_t i = 0; i < clients_.size(); ++i) {
      Client& client = clients_[i];
      const Listing found = caller.ListAll(TopOf(i));
      if (found != client.acknowledged) client.last.Run(client.acknowledged);
      ASSERT_EQ(found, client.acknowledged) << "after " << client.last;
    }
  }

 private:
  struct Client {
    Listing acknowledged;
    Operation last;
  };

  static std::string TopOf(size_t client) { return absl::StrCat("/", client); }

  void Work(const BlockingClient& caller, size_t index, uint64_t seed, std::atomic<int>& left) {
    Client& client = clients_[index];
    for (std::mt19937_64 random(seed);; --left) {
      client.last = Operation::From(random());
      const absl::StatusCode code = client.last.Run(caller, TopOf(index));
      if (code == absl::StatusCode::kUnavailable || code == absl::StatusCode::kInternal) return;
      ASSERT_EQ(code, client.last.Run(client.acknowledged)) << client.last;
    }
  }

  std::mt19937_64 random_{static_cast<uint64_t>(testing::UnitTest::GetInstance()->random_seed())};
  std::array<Client, 4> clients_ = {};
};

// Runs the namenode-rpc that is beside this test program, as a child process.
class Process {
 public:
  explicit Process(std::string data_dir) {
    std::string program =
        std::filesystem::read_symlink("/proc/self/exe").replace_filename("namenode-rpc");
    std::string listen = "--listen=shm://127.0.0.1:0";
    std::string data = "--data-dir=" + std::move(data_dir);
    const std::array<char*, 4> arguments = {program.data(), listen.data(), data.data(), nullptr};
    std::array<int, 2> output = {};
    EXPECT_EQ(pipe2(output.data(), O_CLOEXEC), 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    EXPECT_EQ(posix_spawn(&pid_, program.c_str(), &actions, nullptr, arguments.data(), environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(output[1]);
    for (char c = 0; read(output[0], &c, 1) == 1 && c != '\n';)
      address_ = c == ' ' ? "" : address_ + c;
    close(output[0]);
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { Kill(); }

  // Empty if it did not start.
  const std::string& address() const { return address_; }

  void Kill() {
    if (pid_ == 0) return;
    kill(pid_, SIGKILL);
    waitpid(std::exchange(pid_, 0), nullptr, 0);
  }

 private:
  pid_t pid_ = 0;
  std::string address_;
};

TEST(Crash, Sigkill) {
  const TempDir scratch;
  Workload workload;
  for (int crash = 0; crash <= kCrashes && !HasFailure(); ++crash) {
    Process process(scratch.path());
    ASSERT_NE(process.address(), "") << "after " << crash << " crashes";
    if (crash > 0) workload.Check(BlockingClient(process.address()));
    workload.RunUntil(process.address(), [&] { process.Kill(); });
  }
}

class PowerCutTest : public NameNodeFixture {};

TEST_F(PowerCutTest, ThrowsAwayAllThatIsUnsynced) {
  FaultyDisk disk;
  options_.data_dir = scratch_.path();
  options_.env = disk.env();
  Workload workload;
  for (int crash = 0; crash <= kCrashes && !HasFailure(); ++crash) {
    ASSERT_THAT(TryStart(), Succeeds()) << "after " << crash << " crashes";
    if (crash > 0) workload.Check(*client_);
    workload.RunUntil(address(), [&] { disk.Set(FaultyDisk::Fault::kNoPower); });
    Stop();
    disk.RestorePower(/*garbage=*/crash % 20, /*zeros=*/size_t{50'000} * (crash % 3));
  }
}

}  // namespace
}  // namespace namenode
