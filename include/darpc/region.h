// Memory that one side opens to the other: a caller's attachments, and a server's grants.
#pragma once

#include <cstdint>
#include <memory>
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

// Goes beside a request, in `CallOptions::attachments`. The handler gets it as a Region, and reads
// or writes it when it chooses, until it answers.
struct Attachment {
  static constexpr size_t kMaxPerCall = 256;

  Buffer buffer;
  Access access = Access::kRead;  // The handler's.
};

// A range of the peer's memory. A copyable handle for any thread, which may outlive the range.
class Region {
 public:
  // That of a `Grant::handle()` which came over `channel`. It keeps the channel open.
  static absl::StatusOr<Region> Open(const Channel& channel, std::string_view handle);

  uint64_t size() const { return offer_.size; }
  Access access() const { return offer_.access; }

  // Each moves all of the buffer's bytes, starting at `offset` of the region. Transfers are
  // unordered. A write completes when the region's owner can see its bytes; one that fails may have
  // changed any of them. An attachment's transfers also end by its call's deadline. One that ends
  // early has its outcome when the device is done with the buffer, within
  // `LinkOptions::revoke_grace`.
  Future<> Read(uint64_t offset, Buffer into,
                absl::Duration timeout = absl::InfiniteDuration()) const {
    return initiator_->Start({offer_.id, internal::Direction::kRead, offset, std::move(into)},
                             timeout);
  }
  Future<> Write(uint64_t offset, Buffer from,
                 absl::Duration timeout = absl::InfiniteDuration()) const {
    return initiator_->Start({offer_.id, internal::Direction::kWrite, offset, std::move(from)},
                             timeout);
  }

  // A move copies, so that there is no such thing as an empty Region.
  Region(const Region&) = default;
  Region& operator=(const Region&) = default;

 private:
  friend struct internal::PrivateAccess;

  Region(std::shared_ptr<internal::TransferInitiator> initiator, internal::Offer offer)
      : initiator_(std::move(initiator)), offer_(offer) {}

  std::shared_ptr<internal::TransferInitiator> initiator_;
  internal::Offer offer_;
};

// One connection's access to a range of the server's memory, from `Connection::GrantAccess`. It
// ends when it is revoked or dropped, or with the connection. Move-only; for any thread.
class [[nodiscard]] Grant {
 public:
  Grant() = default;
  Grant(Grant&&) noexcept = default;
  Grant& operator=(Grant&& other) noexcept;
  ~Grant();

  // For a `bytes` field of any message to that client. It is of no use on another connection.
  std::string handle() const;

  // Completes when nothing of the client's can touch the memory any more. The client is asked, and
  // on rdma cut off after `LinkOptions::revoke_grace`. Dropping the future does not stop that.
  Future<> Revoke();

 private:
  friend struct internal::PrivateAccess;

  Grant(std::shared_ptr<internal::GrantRevoker> revoker, internal::Offer offer,
        std::shared_ptr<internal::CopyGuard> guard = nullptr)
      : revoker_(std::move(revoker)), offer_(offer), guard_(std::move(guard)) {}

  std::shared_ptr<internal::GrantRevoker> revoker_;
  internal::Offer offer_;
  std::shared_ptr<internal::CopyGuard> guard_;
};

}  // namespace darpc
