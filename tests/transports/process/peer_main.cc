// The other side of a test, as a process that the test can stop or kill.
//
//   darpc_test_peer serve ADDRESS      prints the address that it listens on; Script overwrites
//                                      its attachment, or grants as many bytes as its number
//   darpc_test_peer serve-cache ADDRESS  does the same with the service of examples/cache
//   darpc_test_peer overwrite ADDRESS  overwrites the region that Script grants
//   darpc_test_peer serve-large ADDRESS, send-large ADDRESS   see large_transfer.h
//   darpc_test_peer load ADDRESS       leaves one Hold unanswered, and sends Echoes until one fails
//   darpc_test_peer hold ADDRESS       prints how one Hold ends, with a liveness timeout of 2 s
//   darpc_test_peer isolated ADDRESS   prints how a connect from a new network namespace ends

#include <sched.h>
#include <sys/prctl.h>

#include <array>
#include <csignal>
#include <iostream>

#include "examples/cache/cache.h"
#include "tests/support/bytes.h"
#include "tests/support/probe_service.h"
#include "tests/transports/process/large_transfer.h"

namespace darpc::test {
namespace {

// Writes all over a region until that fails. It prints a line after the first write, and the error.
Task<> Overwrite(Region region) {
  const Buffer ink = Holding(std::string(region.size(), 's'));
  absl::Status status = co_await region.Write(0, ink);
  std::cout << "writing\n" << std::flush;
  while (status.ok()) status = co_await region.Write(0, ink);
  std::cout << status << '\n' << std::flush;
  co_return status;
}

void OverwriteGrant(std::string_view address) {
  const Channel channel = Must(Channel::Connect(address, {.connect_timeout = kWaitLimit}));
  const Note handle = Must(ProbeRpc::Stub(channel).Script({}).Get());
  static_cast<void>(Overwrite(Must(Region::Open(channel, handle.data()))).Get());
}

void Serve(std::string_view address) {
  ProbeService service;
  service.SetScript([](Context& context, const Note& request, Note& reply) {
    if (!context.attachments().empty())
      return context.AnswerWith(Overwrite(context.attachments()[0]));
    Connection& connection = context.connection();
    Grant grant = Must(connection.GrantAccess(Blank(request.number()), Access::kReadWrite));
    reply.set_data(connection.EmplaceState<Grant>(std::move(grant)).handle());
    return absl::OkStatus();
  });
  service.DropWhenCancelled();
  Server server = Must(Server::Start(address, {&service}));
  std::cout << server.address() << '\n' << std::flush;
  server.Wait(5 * kWaitLimit);
}

void ServeCache(std::string_view address) {
  cache::Cache service;
  Server server = Must(Server::Start(address, {&service}));
  std::cout << server.address() << '\n' << std::flush;
  server.Wait(5 * kWaitLimit);
}

void Load(std::string_view address) {
  const ProbeRpc::Stub stub(Must(Channel::Connect(address, {.connect_timeout = kWaitLimit})));
  const Future<Note> held = stub.Hold({});
  std::array<Future<Note>, 32> calls;
  const absl::Time end = absl::Now() + 5 * kWaitLimit;
  for (size_t i = 0; absl::Now() < end; i = (i + 1) % calls.size()) {
    if (calls[i].valid() && !calls[i].Get().ok()) return;
    calls[i] = stub.Echo(Numbered(i, std::string(500, 'l')));
  }
}

void Hold(std::string_view address) {
  const ProbeRpc::Stub stub(Must(Channel::Connect(
      address, {.connect_timeout = kWaitLimit, .liveness_timeout = absl::Seconds(2)})));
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
  } else if (role == "serve-cache") {
    darpc::test::ServeCache(argv[2]);
  } else if (role == "overwrite") {
    darpc::test::OverwriteGrant(argv[2]);
  } else if (role == "serve-large") {
    darpc::test::ServeLargeTransfer(argv[2]);
  } else if (role == "send-large") {
    darpc::test::RunLargeTransfer(argv[2]);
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
