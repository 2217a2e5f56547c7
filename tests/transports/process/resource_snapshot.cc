#include "tests/transports/process/resource_snapshot.h"

#include <malloc.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "darpc/channel.h"
#include "darpc/server.h"
#include "tests/support/checks.h"
#include "tests/transports/process/peer.h"

namespace darpc::test {
namespace {

std::string LinesWith(const char* file, std::string_view text) {
  std::string found;
  std::ifstream input(file);
  for (std::string line; std::getline(input, line);) {
    if (line.find(text) != std::string::npos) found += line + "\n";
  }
  return found;
}

size_t CountDescriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

}  // namespace

ResourceSnapshot::ResourceSnapshot(const Network& network) : transport_(network.transport) {
  {
    const Server server = Must(Server::Start(network.AddressOf(0), {}));
    std::vector<Channel> one_for_each_loop;
    while (one_for_each_loop.size() < std::thread::hardware_concurrency()) {
      one_for_each_loop.push_back(
          Must(Channel::Connect(server.address(), {.connect_timeout = kWaitLimit})));
    }
  }
  // Closing is asynchronous. It is over when nothing is mapped or pinned, and the rest is steady.
  EXPECT_TRUE(Eventually([this] {
    absl::SleepFor(absl::Milliseconds(50));
    const std::string previous = std::exchange(start_, Measure());
    return previous == start_ && start_.find("memfd") == std::string::npos;
  })) << start_;
}

testing::AssertionResult ResourceSnapshot::IsRestored() const {
  std::string now;
  const bool restored = Eventually([&] { return (now = Measure()) == start_; });
  return testing::AssertionResult(restored) << "at the start:\n" << start_ << "now:\n" << now;
}

std::string ResourceSnapshot::Measure() const {
  return std::to_string(CountDescriptors()) + " descriptors\n" +
         LinesWith("/proc/self/maps", "memfd:darpc") + LinesWith("/proc/self/status", "VmPin") +
         (transport_ == Transport::kRdma ? Shell("rdma resource") : "");
}

size_t HeapInUse() { return mallinfo2().uordblks; }

}  // namespace darpc::test
