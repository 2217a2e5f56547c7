#include "src/server/pending_redirects.h"

namespace darpc::internal {

void PendingRedirects::Expect(RedirectToken token, RedirectedClient client) {
  if (entries_.size() >= limit_) return;
  auto expiry = std::make_unique<Timer>([this, token] {
    // The client's state belongs to the application, so only the ready queue may destroy it.
    loop_.Schedule([expired = std::move(entries_.at(token).client)] {});
    entries_.erase(RedirectToken{token});
  });
  loop_.SetTimer(*expiry, After(loop_.clock().Now(), timeout_));
  entries_.emplace(token, Entry{std::move(client), std::move(expiry)});
}

std::optional<RedirectedClient> PendingRedirects::Admit(RedirectToken token, const LinkInfo& link,
                                                        const Key* key) {
  const auto found = entries_.find(token);
  if (found == entries_.end()) return std::nullopt;
  RedirectedClient client = std::move(entries_.extract(found).mapped().client);
  const Certificate* const before = client.peer.certificate.get();
  const Certificate* const now = link.peer.certificate.get();
  const bool same_certificate =
      before != nullptr && now != nullptr ? *before == *now : before == now;
  if (client.transport != link.transport || client.peer.host != link.peer.host ||
      client.key != key || !same_certificate) {
    return std::nullopt;
  }
  return client;
}

}  // namespace darpc::internal
