// Usage: cache-client ADDRESS[,ADDRESS...] KEY=VALUE... KEY...
//
// Stores each KEY=VALUE, then fetches each KEY. All the puts are in flight at once, and then all
// the gets.

#include "client.h"

#include <iostream>
#include <string>
#include <vector>

namespace {

constexpr absl::Duration kTimeout = absl::Seconds(10);

absl::Status Run(const std::string& addresses, const std::vector<std::string>& words) {
  const absl::StatusOr<darpc::Channel> channel =
      darpc::Channel::Connect(addresses, {.default_timeout = kTimeout});
  if (!channel.ok()) return channel.status();
  const cache::Client client(*channel);

  std::vector<darpc::Future<cache::PutReply>> puts;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) continue;
    puts.push_back(
        client.Put(word.substr(0, equals), darpc::Buffer::FromString(word.substr(equals + 1))));
  }
  if (const auto stored = darpc::WhenAll(std::move(puts)).Get(); !stored.ok())
    return stored.status();

  std::vector<darpc::Task<darpc::Buffer>> gets;
  for (const std::string& key : words) {
    if (key.find('=') == std::string::npos) gets.push_back(client.Get(key, kTimeout));
  }
  for (darpc::Task<darpc::Buffer>& get : gets) {
    const absl::StatusOr<darpc::Buffer> value = get.Get();
    if (!value.ok() && !absl::IsNotFound(value.status())) return value.status();
    std::cout << (value.ok() ? value->text() : "(none)") << '\n';
  }
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: cache-client ADDRESS[,ADDRESS...] KEY=VALUE... KEY...\n";
    return 2;
  }
  const absl::Status status = Run(argv[1], {argv + 2, argv + argc});
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
