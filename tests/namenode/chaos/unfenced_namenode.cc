// A NameNode whose term never ends, to show that the chaos test notices what that leads to.
//
//   unfenced-namenode LISTEN_ADDRESS STORE_URL

#include <unistd.h>

#include "services/namenode/server/namenode.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const auto namenode = namenode::NameNode::Open(
      {.store_url = argv[2], .leader_timeout = std::chrono::seconds(2), .fenced = false});
  if (!namenode.ok()) return 1;
  const auto server = darpc::Server::Start(
      argv[1], (*namenode)->services(),
      {.hooks = (*namenode)->hooks(), .poll = {.mode = darpc::Polling::kBlocking}});
  if (!server.ok()) return 1;
  pause();
}
