// darpc-bench-lone-call: one echo at a time, for callgrind to count, with client and server as
// threads of one process. It uses only the public API, so that it also builds with an earlier
// commit.

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <string>

#include "bench/echo_service.h"
#include "bench/simulated/counting.h"
#include "darpc/pinned_memory.h"

// These are the Clusters' virtual tables and `Poll` methods, whose names are the same in every
// commit.
using Poll = int(std::byte* cluster, int budget);
using VirtualTable = std::array<Poll*, 8>;
extern VirtualTable shm_table asm("_ZTVN5darpc8internal3shm10ShmClusterE");
extern VirtualTable verbs_table asm("_ZTVN5darpc8internal5verbs12VerbsClusterE");
extern Poll shm_poll asm("_ZN5darpc8internal3shm10ShmCluster4PollEi");
extern Poll verbs_poll asm("_ZN5darpc8internal5verbs12VerbsCluster4PollEi");

namespace darpc::bench {

template <Poll* kPlain>
int PollOrYield(std::byte* cluster, int budget) {
  const int events = kPlain(cluster, budget);
  if (events == 0) sched_yield();
  return events;
}

namespace {

// Valgrind runs one thread at a time, so a side with nothing to do would spin for its whole time
// slice, and that would be counted. This makes a thread yield at the first empty poll.
template <Poll* kPlain>
bool YieldOnEmptyPolls(VirtualTable& table) {
  const auto entry = std::ranges::find(table, kPlain);
  if (entry == table.end()) return false;
  auto* const bytes = reinterpret_cast<std::byte*>(&*entry);
  std::byte* const page = bytes - reinterpret_cast<uintptr_t>(bytes) % getpagesize();
  if (mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) return false;
  *entry = PollOrYield<kPlain>;
  return true;
}

constexpr int kCalls = 4000;

absl::Status Echo(const EchoRpc::Stub& stub, const Payload& request, Payload& reply) {
  for (int i = 0; i < kCalls; ++i) {
    if (absl::Status status = stub.Echo(request, &reply).Get(); !status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::Status Count(const std::string& address) {
  if (!YieldOnEmptyPolls<shm_poll>(shm_table) || !YieldOnEmptyPolls<verbs_poll>(verbs_table)) {
    return absl::InternalError("cannot replace a Cluster's Poll");
  }
  SetPinnedMemoryBudget(size_t{1} << 30);  // The host's locked-memory limit does not apply.
  EchoService service;
  const absl::StatusOr<Server> server = Server::Start(address, {&service});
  if (!server.ok()) return server.status();
  const absl::StatusOr<Channel> channel = Channel::Connect(server->address());
  if (!channel.ok()) return channel.status();
  server->cores().front().Post(SlowDownClock);
  SlowDownClock();

  const EchoRpc::Stub stub(*channel);
  Payload request;
  Payload reply;
  request.set_data(std::string(32, 'x'));
  absl::Status status = Echo(stub, request, reply);
  DarpcBenchBegin();
  status.Update(Echo(stub, request, reply));
  DarpcBenchEnd();
  return reply.data() == request.data() ? status : absl::DataLossError("the reply is wrong");
}

}  // namespace
}  // namespace darpc::bench

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: darpc-bench-lone-call ADDRESS\n";
    return 2;
  }
  if (const absl::Status status = darpc::bench::Count(argv[1]); !status.ok()) {
    std::cerr << "darpc-bench-lone-call: " << status.message() << '\n';
    return 1;
  }
  std::cout << darpc::bench::kCalls << '\n';
  return 0;
}
