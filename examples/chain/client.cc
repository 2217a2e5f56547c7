// Usage: chain-client HEAD TAIL KEY VALUE
//
// Writes at the head of a chain, and reads back from its tail.

#include <iostream>
#include <string>

#include "chain.darpc.h"

namespace {

using Stub = chain::ReplicaRpc::Stub;

darpc::Task<> WriteThenRead(Stub head, Stub tail, std::string key, std::string value) {
  chain::WriteRequest write;
  write.set_key(key);
  write.set_value(std::move(value));
  const auto written = co_await head.Write(write, {.timeout = absl::Seconds(10)});
  if (!written.ok()) co_return written.status();

  chain::ReadRequest read;
  read.set_key(std::move(key));
  const auto found = co_await tail.Read(read, {.timeout = absl::Seconds(10)});
  if (!found.ok()) co_return found.status();

  std::cout << written->copies() << " copies of " << found->value() << '\n';
  co_return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) {
    std::cerr << "usage: chain-client HEAD TAIL KEY VALUE\n";
    return 2;
  }
  const auto head = darpc::Channel::Connect(argv[1]);
  const auto tail = darpc::Channel::Connect(argv[2]);
  absl::Status status = head.status();
  status.Update(tail.status());
  if (status.ok()) status = WriteThenRead(Stub(*head), Stub(*tail), argv[3], argv[4]).Get();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
