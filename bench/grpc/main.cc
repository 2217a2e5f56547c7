// grpc-echo: the peer that darpc is compared with. Its client prints the JSON of darpc-bench.

#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "bench/grpc/peer.h"

int main(int argc, char** argv) {
  namespace bench = darpc::bench;
  const std::vector<std::string> words(argv + 1, argv + argc);
  bench::Load load;
  const bool serves = words.size() == 3 && words[0] == "server";
  const bool calls = words.size() == 5 && words[0] == "client" &&
                     absl::SimpleAtoi(words[3], &load.depth) && load.depth > 0 &&
                     absl::SimpleAtod(words[4], &load.seconds) && load.seconds > 0;
  if ((!serves && !calls) || (words[2] != "block" && words[2] != "spin")) {
    std::cerr << "usage: grpc-echo server ADDRESS block|spin\n"
                 "       grpc-echo client ADDRESS block|spin DEPTH SECONDS\n";
    return 2;
  }
  const bench::Waiting waiting =
      words[2] == "spin" ? bench::Waiting::kSpin : bench::Waiting::kBlock;
  absl::Status status;
  if (serves) {
    status = bench::ServeGrpc(words[1], waiting);
  } else {
    const auto report = std::make_unique<bench::Report>();
    bench::RunGrpcLoad(words[1], waiting, load, *report);
    std::cout << ToJson(*report);
    status = report->first_error;
  }
  if (!status.ok()) std::cerr << "grpc-echo: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
