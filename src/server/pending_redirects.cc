#include "src/server/pending_redirects.h"

namespace darpc::internal {

void PendingRedirects::Expect(Pass pass, RedirectedClient guest) {
  if (entries_.size() >= limit_) return;
  auto expiry = std::make_unique<Timer>([this, pass] { entries_.erase(Pass{pass}); });
  loop_.SetTimer(*expiry, After(loop_.clock().Now(), patience_));
  entries_.emplace(pass, Entry{std::move(guest), std::move(expiry)});
}

std::optional<RedirectedClient> PendingRedirects::Admit(Pass pass, const LinkInfo& link,
                                                        const Key* key) {
  const auto found = entries_.find(pass);
  if (found == entries_.end()) return std::nullopt;
  RedirectedClient guest = std::move(entries_.extract(found).mapped().guest);
  if (guest.transport != link.transport || guest.host != link.peer.host || guest.key != key) {
    return std::nullopt;
  }
  return guest;
}

}  // namespace darpc::internal
