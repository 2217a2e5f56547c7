// These types say how a channel finds its servers, and how it picks one for each call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/internal/private_access.h"

namespace darpc {

// Returns the addresses of the servers for `target`, which is the text given to `Channel::Connect`.
// It runs on a thread of its own and may block. It may outlast the channel, so it must own what it
// uses. After an error the channel keeps the servers that it has.
using Resolver = std::function<absl::StatusOr<std::vector<std::string>>(std::string_view target)>;

// How a channel picks a server for a call that has no routing key.
enum class Balancing {
  kFailover,     // It picks the first server in the list that is up.
  kRoundRobin,   // It picks each server that is up in turn.
  kLeastLoaded,  // Of two servers at random, it picks the one with fewer of its calls in flight.
};

// What a Picker knows about a call. It is valid until the Picker returns.
struct PickRequest {
  struct Server {
    std::string_view address;
    size_t calls_in_flight = 0;
  };

  std::string_view method;
  std::optional<uint64_t> key_hash;  // It is set if the call has a routing key.
  std::span<const Server> servers;  // These are the servers that are up, and there is at least one.
};

// Returns the index in `servers` of the server for a call. It runs inside the library, so it must
// neither block nor call darpc. It is asked again if the call is retried, or if the servers change
// while the call waits.
using Picker = std::function<size_t(const PickRequest& request)>;

// Names the server that has answered a call, so that a later call can follow it there.
class ServerId {
 public:
  ServerId() = default;

  // The address is empty until a server has answered.
  const std::string& address() const { return address_; }

  friend bool operator==(const ServerId& a, const ServerId& b) { return a.address_ == b.address_; }

 private:
  friend struct internal::PrivateAccess;

  ServerId(std::string address, size_t connection)
      : address_(std::move(address)), connection_(connection) {}

  std::string address_;

  // This says which of the channel's connections to the server was used. PrivateAccess reads it.
  [[maybe_unused]] size_t connection_ = 0;
};

}  // namespace darpc
