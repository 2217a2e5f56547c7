// grpc-echo: the peer that darpc is compared with. Its clients print the JSON of darpc-bench.

#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "bench/grpc/peer.h"

namespace darpc::bench {
namespace {

using Words = std::vector<std::string>;

bool ReadPositive(const std::string& word, int& number) {
  return absl::SimpleAtoi(word, &number) && number > 0;
}

std::optional<Waiting> ReadWaiting(const std::string& word) {
  if (word == "spin") return Waiting::kSpin;
  return word == "block" ? std::optional(Waiting::kBlock) : std::nullopt;
}

// Returns nothing if the words are not a client's command.
std::optional<absl::Status> RunClient(const Words& words, const Certificates& tls, Report& report) {
  Load load;
  if (words.size() < 3 || !absl::SimpleAtod(words.back(), &load.seconds) || load.seconds <= 0)
    return std::nullopt;
  const std::string& address = words[1];
  report.transport = "grpc";
  if (words[0] == "fairness" && words.size() == 3) {
    return WithGrpcWorkClients(address, kHeavyClients + 1,
                               [&](WorkClients& clients) { RunFairness(clients, load, report); });
  }
  if (Overload overload; words[0] == "overload" && words.size() == 6 &&
                         ReadPositive(words[2], overload.clients) &&
                         ReadPositive(words[3], overload.work_us) &&
                         absl::SimpleAtoi(words[4], &overload.percent) && overload.percent >= 0) {
    return WithGrpcWorkClients(address, overload.clients, [&](WorkClients& clients) {
      RunOverload(clients, overload, load, report);
    });
  }
  const std::optional<Waiting> waiting = ReadWaiting(words[2]);
  if (words[0] != "client" || words.size() != 5 || !waiting || !ReadPositive(words[3], load.depth))
    return std::nullopt;
  RunGrpcLoad(address, *waiting, tls, load, report);
  return absl::OkStatus();
}

std::optional<absl::Status> Run(Words words) {
  Certificates tls;
  if (words.size() > 2 && words[0] == "--tls") {
    tls = words[1];
    words.erase(words.begin(), words.begin() + 2);
  }
  if (words.size() == 3 && words[0] == "server") {
    const std::optional<Waiting> waiting = ReadWaiting(words[2]);
    return waiting ? std::optional(ServeGrpc(words[1], *waiting, tls)) : std::nullopt;
  }
  const auto report = std::make_unique<Report>();
  std::optional<absl::Status> status = RunClient(words, tls, *report);
  if (!status.has_value() || !status->ok()) return status;
  std::cout << ToJson(*report);
  return report->first_error;
}

}  // namespace
}  // namespace darpc::bench

int main(int argc, char** argv) {
  const std::optional<absl::Status> status = darpc::bench::Run({argv + 1, argv + argc});
  if (!status.has_value()) {
    std::cerr << "usage: grpc-echo [--tls DIRECTORY] server ADDRESS block|spin\n"
                 "       grpc-echo [--tls DIRECTORY] client ADDRESS block|spin DEPTH SECONDS\n"
                 "       grpc-echo overload ADDRESS CLIENTS WORK_US PERCENT SECONDS\n"
                 "       grpc-echo fairness ADDRESS SECONDS\n";
    return 2;
  }
  if (!status->ok()) std::cerr << "grpc-echo: " << status->message() << '\n';
  return status->ok() ? 0 : 1;
}
