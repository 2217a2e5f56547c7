// Usage: cache-client ADDRESS KEY=VALUE... KEY...
//
// Stores each KEY=VALUE, then fetches each KEY. Every call goes straight to the core that owns its
// key. All the puts are in flight at once, and then all the gets.

#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "cache.darpc.h"
#include "shard.h"

namespace {

using Stubs = std::vector<cache::CacheRpc::Stub>;

constexpr darpc::CallOptions kOptions = {.timeout = absl::Seconds(10)};

absl::StatusOr<Stubs> ConnectToEachCore(const std::string& address) {
  absl::StatusOr<darpc::Channel> channel = darpc::Channel::Connect(address, {.server_core = 0});
  if (!channel.ok()) return channel.status();
  const std::optional<darpc::ConnectionInfo> first = channel->connection();
  if (!first.has_value()) return absl::UnavailableError("the server has gone away");

  Stubs stubs = {cache::CacheRpc::Stub(*channel)};
  for (int core = 1; core < first->server_cores; ++core) {
    channel = darpc::Channel::Connect(address, {.server_core = core});
    if (!channel.ok()) return channel.status();
    stubs.emplace_back(*channel);
  }
  return stubs;
}

absl::Status Run(const std::string& address, const std::vector<std::string>& words) {
  const absl::StatusOr<Stubs> stubs = ConnectToEachCore(address);
  if (!stubs.ok()) return stubs.status();
  const auto owner = [&](const std::string& key) -> const cache::CacheRpc::Stub& {
    return (*stubs)[cache::ShardOf(key, stubs->size())];
  };

  std::vector<darpc::Future<cache::PutReply>> puts;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) continue;
    cache::PutRequest request;
    request.set_key(word.substr(0, equals));
    request.set_value(word.substr(equals + 1));
    puts.push_back(owner(request.key()).Put(request, kOptions));
  }
  if (const auto stored = darpc::WhenAll(std::move(puts)).Get(); !stored.ok())
    return stored.status();

  std::vector<darpc::Future<cache::GetReply>> gets;
  for (const std::string& key : words) {
    if (key.find('=') != std::string::npos) continue;
    cache::GetRequest request;
    request.set_key(key);
    gets.push_back(owner(key).Get(request, kOptions));
  }
  const auto replies = darpc::WhenAll(std::move(gets)).Get();
  if (!replies.ok()) return replies.status();
  for (const cache::GetReply& reply : *replies) {
    std::cout << (reply.has_value() ? reply.value() : "(none)") << '\n';
  }
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: cache-client ADDRESS KEY=VALUE... KEY...\n";
    return 2;
  }
  const absl::Status status = Run(argv[1], {argv + 2, argv + argc});
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
