// The other side of a test, as a process that the test can stop or kill.
//
//   darpc_test_peer serve ADDRESS      prints the address that it listens on
//   darpc_test_peer load ADDRESS       leaves one Hold unanswered, and sends Echoes until one fails
//   darpc_test_peer hold ADDRESS       prints how one Hold ends, with a liveness timeout of 2 s
//   darpc_test_peer isolated ADDRESS   prints how a connect from a new network namespace ends

#include <sched.h>
#include <sys/prctl.h>

#include <array>
#include <csignal>
#include <iostream>

#include "tests/support/checks.h"
#include "tests/support/probe_service.h"

namespace darpc::test {
namespace {

void Serve(std::string_view address) {
  ProbeService service;
  service.DropWhenCancelled();
  Server server = Must(Server::Start(address, {&service}));
  std::cout << server.address() << '\n' << std::flush;
  server.Wait(5 * kPatience);
}

void Load(std::string_view address) {
  const ProbeRpc::Stub stub(Must(Channel::Connect(address, {.connect_timeout = kPatience})));
  const Future<Note> held = stub.Hold({});
  std::array<Future<Note>, 32> calls;
  const absl::Time end = absl::Now() + 5 * kPatience;
  for (size_t i = 0; absl::Now() < end; i = (i + 1) % calls.size()) {
    if (calls[i].valid() && !calls[i].Get().ok()) return;
    calls[i] = stub.Echo(Numbered(i, std::string(500, 'l')));
  }
}

void Hold(std::string_view address) {
  const ProbeRpc::Stub stub(Must(Channel::Connect(
      address, {.connect_timeout = kPatience, .liveness_timeout = absl::Seconds(2)})));
  std::cout << stub.Hold({}).Get().status() << '\n';
}

void ConnectIsolated(std::string_view address) {
  if (unshare(CLONE_NEWNET) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) {
    std::cout << "not permitted\n";
    return;
  }
  std::cout << Channel::Connect(address).status() << '\n';
}

}  // namespace
}  // namespace darpc::test

int main(int argc, char** argv) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const std::string_view role = argc == 3 ? argv[1] : "";
  if (role == "serve") {
    darpc::test::Serve(argv[2]);
  } else if (role == "load") {
    darpc::test::Load(argv[2]);
  } else if (role == "hold") {
    darpc::test::Hold(argv[2]);
  } else if (role == "isolated") {
    darpc::test::ConnectIsolated(argv[2]);
  } else {
    return 2;
  }
}
