#include "src/server/pending_redirects.h"

namespace darpc::internal {

void PendingRedirects::Expect(RedirectToken token, RedirectedClient client) {
  if (entries_.size() >= limit_) return;
  auto expiry = std::make_unique<Timer>([this, token] { entries_.erase(RedirectToken{token}); });
  loop_.SetTimer(*expiry, After(loop_.clock().Now(), timeout_));
  entries_.emplace(token, Entry{std::move(client), std::move(expiry)});
}

std::optional<RedirectedClient> PendingRedirects::Admit(RedirectToken token, const LinkInfo& link,
                                                        const Key* key) {
  const auto found = entries_.find(token);
  if (found == entries_.end()) return std::nullopt;
  RedirectedClient client = std::move(entries_.extract(found).mapped().client);
  if (client.transport != link.transport || client.host != link.peer.host || client.key != key) {
    return std::nullopt;
  }
  return client;
}

}  // namespace darpc::internal
