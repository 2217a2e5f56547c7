// What a Link offers if its device can move bytes without the peer's CPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/functional/any_invocable.h"
#include "absl/time/time.h"
#include "darpc/access.h"
#include "darpc/buffer.h"
#include "darpc/internal/direction.h"
#include "src/base/closure.h"

namespace darpc::internal {

// A place in memory, as the peer's device has to name it.
struct RemoteKey {
  uint64_t address = 0;
  uint32_t key = 0;
};

// For the Loop's holder. Every Buffer must have a Segment and some bytes. A callback runs in a
// later round, or never if the Link closes first; by `OnClosed` the device is done with all memory.
class OneSided {
 public:
  // Within every device's largest message, and short enough for a slot to wait behind.
  static constexpr size_t kMaxMove = size_t{256} << 10;

  struct Move {
    Direction direction;
    Buffer local;
    RemoteKey remote;
    bool confirm;  // It is done only when the peer can see this write, and all those before it.
  };

  // The keys by which this side can open memory to its peer.
  enum class Keys {
    kNone,
    kRevocable,  // Each opens one range to this peer alone, until it is revoked.
    kLongLived,  // Only the end of the connection takes one from the peer.
  };

  // Whether the peer has said that it will not use a key again.
  enum class Released : bool { kNo, kYes };

  virtual Keys keys() const = 0;

  // How many Moves keep the device busy. More would hold up the slots behind them.
  virtual int permits() const = 0;

  // `LinkOptions::revoke_grace`.
  virtual absl::Duration grace() const = 0;

  // Whether its work waits for memory to be registered, which may rightly take long.
  virtual bool registering() const = 0;

  // `done` gets false, and nothing has moved, if the local memory cannot be registered.
  virtual void Start(Move move, absl::AnyInvocable<void(bool moved)> done) = 0;

  // Opens these bytes to the peer, if there are keys. `opened` gets nothing if that cannot be done.
  virtual void Open(Buffer buffer, Access access,
                    absl::AnyInvocable<void(std::optional<RemoteKey>)> opened) = 0;

  // For a revocable key. From `revoked` on, a use of it touches nothing and breaks the connection.
  virtual void Revoke(RemoteKey key, Released released, Closure revoked) = 0;

 protected:
  ~OneSided() = default;
};

}  // namespace darpc::internal
