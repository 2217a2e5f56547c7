#pragma once

#include <any>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "darpc/key.h"
#include "src/loop/loop.h"
#include "src/protocol/wire.h"
#include "src/transport/common/link.h"

namespace darpc::internal {

// A client that the accept hook has accepted and sent to another core.
struct RedirectedClient {
  uint64_t id = 0;
  Transport transport = Transport::kShm;
  Peer peer;
  const Key* key = nullptr;
  std::string greeting;
  std::vector<std::any> states;
};

// The redirected clients that one core expects. A connection cannot move between cores, because its
// queue pair is tied to a CQ, so the client connects again. This table saves a second run of the
// accept hook, which might choose another core each time. A Reactor owns it, and only the Loop's
// holder may call it.
class PendingRedirects {
 public:
  // A client is forgotten after `timeout`, or at once if `limit` clients are already expected.
  PendingRedirects(Loop& loop, absl::Duration timeout, size_t limit)
      : loop_(loop), timeout_(timeout), limit_(limit) {}

  void Expect(RedirectToken token, RedirectedClient client);

  // Removes the client that has `token`, and returns it if its host, transport, key and certificate
  // match.
  std::optional<RedirectedClient> Admit(RedirectToken token, const LinkInfo& link, const Key* key);

  void Clear() { entries_.clear(); }

 private:
  struct Entry {
    RedirectedClient client;
    std::unique_ptr<Timer> expiry;
  };

  Loop& loop_;
  const absl::Duration timeout_;
  const size_t limit_;
  absl::flat_hash_map<RedirectToken, Entry> entries_;
};

}  // namespace darpc::internal
