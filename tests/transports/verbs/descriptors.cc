#include "tests/transports/verbs/descriptors.h"

#include <filesystem>
#include <iterator>
#include <thread>
#include <vector>

#include "darpc/channel.h"
#include "tests/support/checks.h"

namespace darpc::test {

size_t OpenDescriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

void OpenClientLoops(const PollOptions& poll) {
  // The transport refuses a loopback address before it opens anything.
  std::vector<Channel> channels;
  while (channels.size() < std::thread::hardware_concurrency()) {
    channels.push_back(Must(Channel::Connect("rdma://127.0.0.1:1", {.lazy = true, .poll = poll})));
  }
}

}  // namespace darpc::test
