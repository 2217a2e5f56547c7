#include "tools/program/serve.h"

#include <semaphore.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <string>
#include <thread>
#include <utility>

#include "tools/program/log.h"

namespace darpc::program {
namespace {

// A signal's handler may post a semaphore, on whichever thread it lands. Unlike sigwait, that asks
// nothing of the signal masks of threads that already run.
sem_t wake_ups;

void WakeUp() { sem_post(&wake_ups); }

void AwaitWakeUp() {
  while (sem_wait(&wake_ups) != 0 && errno == EINTR) {
  }
}

void CatchSignals() {
  sem_init(&wake_ups, /*pshared=*/0, /*value=*/0);
  struct sigaction action = {};
  action.sa_handler = [](int /*signal*/) { WakeUp(); };
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGINT, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);  // A server outlives whoever reads its output.
}

void Drain(Server& server) {
  Log(LogLevel::kInfo, "draining; a second signal cancels the calls in flight");
  server.Shutdown();
  std::thread waiter([&server] {
    server.Wait();
    WakeUp();
  });
  AwaitWakeUp();
  server.Shutdown(absl::ZeroDuration());
  waiter.join();
}

}  // namespace

absl::Status Serve(std::string_view address, const std::vector<Service*>& services,
                   ServerOptions options) {
  CatchSignals();
  absl::StatusOr<Server> server = Server::Start(address, services, std::move(options));
  if (!server.ok()) return server.status();

  std::string transports = "serving over";
  for (const Transport transport : server->transports()) {
    transports.append(" ").append(TransportName(transport));
  }
  Log(LogLevel::kInfo, transports);
  std::printf("listening on %s\n", server->address().c_str());
  std::fflush(stdout);
  std::clearerr(stdout);  // Serving is the result; that nobody heard of it is no failure.

  AwaitWakeUp();
  Drain(*server);
  return absl::OkStatus();
}

}  // namespace darpc::program
