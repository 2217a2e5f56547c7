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

// A client that an accept hook has let in and sent to another core.
struct RedirectedClient {
  uint64_t id = 0;
  Transport transport = Transport::kShm;
  std::string host;
  const Key* key = nullptr;
  std::string greeting;
  std::vector<std::any> states;
};

// The redirects that one core expects. A connection cannot move between cores, as its queue pair is
// tied to a CQ, so the client makes a new one; this spares it a second run of the accept hook,
// which might choose differently each time. It belongs to the Loop's holder.
class PendingRedirects {
 public:
  // A guest is forgotten after `patience`, or at once if `limit` are expected already.
  PendingRedirects(Loop& loop, absl::Duration timeout, size_t limit)
      : loop_(loop), timeout_(timeout), limit_(limit) {}

  void Expect(RedirectToken token, RedirectedClient client);

  // The guest who has this pass, if `link` comes from the same host in the same way and
  // with the same key.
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
