// The interface of a Link whose device can move bytes without the peer's CPU.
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

// An address in memory, with the key that the peer's device needs to reach it.
struct RemoteKey {
  uint64_t address = 0;
  uint32_t key = 0;
};

// The Link owns this object, and only the Loop's holder may use it. Every Buffer must have a
// Segment and some bytes. A callback runs in a later round, or never if the Link closes first. By
// `OnClosed` the device is done with all memory.
class OneSided {
 public:
  // This fits every device's largest message, and does not long delay a slot queued behind it.
  static constexpr size_t kMaxMove = size_t{256} << 10;

  struct Move {
    Direction direction;
    Buffer local;
    RemoteKey remote;
    bool confirm;  // If set, a write is done only once the peer can see it and all earlier writes.
  };

  // The kinds of key with which this side can open memory to its peer.
  enum class Keys {
    kNone,
    kRevocable,  // A key opens one range to this peer alone, until it is revoked.
    kLongLived,  // Only the end of the connection takes a key from the peer.
  };

  // A key is released once the peer has said that it will not use the key again.
  enum class Released : bool { kNo, kYes };

  virtual Keys keys() const = 0;

  // Either this many Moves or this many bytes keep the device busy. More would delay the slots
  // behind them.
  struct Capacity {
    size_t moves;
    size_t bytes;
  };
  virtual Capacity capacity() const = 0;

  // Returns `LinkOptions::revoke_grace`.
  virtual absl::Duration grace() const = 0;

  // Tells whether work is waiting for memory to be registered, which may rightly take long.
  virtual bool registering() const = 0;

  // `done` gets false, and nothing has moved, if the local memory cannot be registered.
  virtual void Start(Move move, absl::AnyInvocable<void(bool moved)> done) = 0;

  // Opens these bytes to the peer, if there are keys. `opened` gets nothing if that cannot be done.
  virtual void Open(Buffer buffer, Access access,
                    absl::AnyInvocable<void(std::optional<RemoteKey>)> opened) = 0;

  // Once `revoked` runs, a use of this revocable key touches nothing and breaks the connection.
  virtual void Revoke(RemoteKey key, Released released, Closure revoked) = 0;

  // The three methods above only queue their work. This posts it, with one doorbell.
  virtual void Flush() = 0;

 protected:
  ~OneSided() = default;
};

}  // namespace darpc::internal
