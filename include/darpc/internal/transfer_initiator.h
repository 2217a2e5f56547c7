// A Region and a Grant reach their connection through these types. Not for applications.
#pragma once

#include <cstdint>
#include <span>

#include "absl/time/time.h"
#include "darpc/access.h"
#include "darpc/buffer.h"
#include "darpc/future.h"
#include "darpc/internal/direction.h"

namespace darpc::internal {

class WrappedMemoryGuard;

// Each side numbers its offers from a random start, so a number means nothing on other connections.
enum class OfferId : uint64_t {};

// A range of memory that its owner has opened to the peer.
struct Offer {
  OfferId id = {};
  uint64_t size = 0;
  Access access = Access::kRead;
};

struct TransferSpec {
  OfferId offer;
  Direction direction;
  uint64_t offset;
  Buffer local;
};

// Starts a Region's reads and writes. Any thread may call it.
class TransferInitiator {
 public:
  // It moves from `specs`, and completes when all of them have.
  virtual Future<> Start(std::span<TransferSpec> specs, absl::Duration timeout) = 0;

 protected:
  ~TransferInitiator() = default;
};

// Revokes a Grant's offer, or waits for its end. Any thread may call it.
class GrantRevoker {
 public:
  virtual Future<> Revoke(OfferId offer) = 0;
  virtual Future<> AwaitEnd(OfferId offer) = 0;

 protected:
  ~GrantRevoker() = default;
};

}  // namespace darpc::internal
