// One side can open its memory to the other: a caller with attachments, and a server with grants.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "darpc/access.h"
#include "darpc/buffer.h"
#include "darpc/future.h"
#include "darpc/internal/private_access.h"
#include "darpc/internal/transfer_initiator.h"

namespace darpc {

class Channel;

// A buffer that a caller passes in `CallOptions::attachments`. The handler gets it as a Region, and
// may read or write it until it answers.
struct Attachment {
  static constexpr size_t kMaxPerCall = 4096;

  Buffer buffer;
  Access access = Access::kRead;  // This says what the handler may do.
};

// A copyable handle on a range of the peer's memory. Any thread may use it, even after the range
// has been revoked.
class Region {
 public:
  // Opens a `Grant::handle()` that came over `channel`, from whichever of its servers. The Region
  // keeps the channel open. A grant with a term ends once the Region, its copies and its transfers
  // are gone, so open such a grant only once.
  static absl::StatusOr<Region> Open(const Channel& channel, std::string_view handle);

  // A buffer, and the offset in the region at which its bytes lie.
  struct Piece {
    uint64_t offset = 0;
    Buffer buffer;
  };

  uint64_t size() const { return offer_.size; }
  Access access() const { return offer_.access; }

  // These move all of the buffer's bytes, starting at `offset` in the region. Transfers are
  // unordered. A write completes when the region's owner can see the bytes; a failed write may have
  // changed any of them. An attachment's transfers also end by its call's deadline. A transfer that
  // ends early has its outcome once the device is done with the buffer, which takes at most
  // `LinkOptions::revoke_grace`.
  Future<> Read(uint64_t offset, Buffer into,
                absl::Duration timeout = absl::InfiniteDuration()) const {
    internal::TransferSpec spec = {offer_.id, internal::Direction::kRead, offset, std::move(into)};
    return initiator_->Start({&spec, 1}, timeout);
  }
  Future<> Write(uint64_t offset, Buffer from,
                 absl::Duration timeout = absl::InfiniteDuration()) const {
    internal::TransferSpec spec = {offer_.id, internal::Direction::kWrite, offset, std::move(from)};
    return initiator_->Start({&spec, 1}, timeout);
  }

  // These do the same for a list of scattered pieces, which share doorbells and completions. The
  // future completes when all pieces have, with the first error in their order.
  Future<> ReadPieces(std::span<const Piece> into,
                      absl::Duration timeout = absl::InfiniteDuration()) const {
    return Start(internal::Direction::kRead, into, timeout);
  }
  Future<> WritePieces(std::span<const Piece> from,
                       absl::Duration timeout = absl::InfiniteDuration()) const {
    return Start(internal::Direction::kWrite, from, timeout);
  }

  // Moving a Region copies it, so a Region is never empty.
  Region(const Region&) = default;
  Region& operator=(const Region&) = default;

 private:
  friend struct internal::PrivateAccess;

  Region(std::shared_ptr<internal::TransferInitiator> initiator, internal::Offer offer)
      : initiator_(std::move(initiator)), offer_(offer) {}

  Future<> Start(internal::Direction direction, std::span<const Piece> pieces,
                 absl::Duration timeout) const;

  std::shared_ptr<internal::TransferInitiator> initiator_;
  internal::Offer offer_;
};

// One connection's access to a range of the server's memory, from `Connection::GrantAccess`. It
// ends when revoked or dropped, with its term, or with the connection. It is move-only, and any
// thread may use it.
class [[nodiscard]] Grant {
 public:
  Grant() = default;
  Grant(Grant&&) noexcept = default;
  Grant& operator=(Grant&& other) noexcept;
  ~Grant();

  // Returns a handle to send to the client in a `bytes` field. It works only on this connection.
  std::string handle() const;

  // Completes when the client can no longer touch the memory. The client is asked to release the
  // memory, and on rdma is cut off after `LinkOptions::revoke_grace`. Dropping the future does not
  // stop the revocation.
  Future<> Revoke();

  // Completes when the grant has ended for whatever reason, and the client can no longer touch the
  // memory. Dropping the future changes nothing.
  Future<> Ended() const;

  // Empties this object without revoking the grant. The library keeps the buffer until the grant
  // ends, so give the grant a term, or it lasts as long as the connection.
  void Detach();

 private:
  friend struct internal::PrivateAccess;

  Grant(std::shared_ptr<internal::GrantRevoker> revoker, internal::Offer offer,
        std::shared_ptr<internal::WrappedMemoryGuard> guard = nullptr)
      : revoker_(std::move(revoker)), offer_(offer), guard_(std::move(guard)) {}

  std::shared_ptr<internal::GrantRevoker> revoker_;
  internal::Offer offer_;
  std::shared_ptr<internal::WrappedMemoryGuard> guard_;
};

}  // namespace darpc
