#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "src/client/call.h"
#include "src/client/channel_meters.h"
#include "src/client/subchannel.h"
#include "src/client/throttle.h"

namespace darpc::internal {

// One of a channel's servers, with the Subchannels that connect to it. The Balancer owns it, and it
// belongs to the holder of the channel's Loop.
class Backend {
 public:
  Backend(ChannelImpl& channel, const Address& address);

  const std::string& address() const { return meter_->address; }

  // It depends only on the host and port, so clients agree on it whatever their transports.
  uint64_t hash() const { return hash_; }

  void Connect();
  void ShortenBackoff();

  // A server that leaves the list stays connected for a while, for the calls and regions that
  // follow earlier calls. Then it finishes what is in flight, and `finished` turns true.
  void Leave();
  bool TryRejoin(const Address& address);
  void Close();
  bool draining() const { return membership_ == Membership::kDraining; }
  bool finished() const;

  // These say whether any, or for `FailedSince` every, Subchannel is in that state.
  bool ready() const { return !usable_.empty(); }
  bool on_first_try() const;
  bool FailedSince(uint64_t epoch) const;

  // Returns the reason why no Subchannel could connect, or else OK.
  absl::Status failure() const;

  // Takes note of the Subchannels' states. The methods that follow go by the latest update.
  void Update();

  // These return the Subchannels that take calls, and whether even those are set aside.
  std::span<Subchannel* const> usable() const { return usable_; }
  bool set_aside() const { return ready() && usable_.front()->set_aside(); }

  // Returns the Subchannels to try for a call, the least busy first. A call that follows another
  // gets only the Subchannel of that call, if it is usable.
  std::span<Subchannel* const> CandidatesFor(const Call& call) {
    return usable_.size() <= 1 ? usable() : Rank(call);
  }
  size_t free_capacity() const;
  size_t calls_in_flight() const;
  ConnectionInfo info() const { return usable_.front()->info(); }

  const std::vector<std::unique_ptr<Subchannel>>& subchannels() const { return subchannels_; }
  ServerMeter& meter() const { return *meter_; }
  Throttle& throttle() { return throttle_; }

  // These calls can go only to this server. They hold up no call that can go to another.
  SendQueue& queue() { return queue_; }

 private:
  enum class Membership { kListed, kLingering, kDraining };

  std::span<Subchannel* const> Rank(const Call& call);
  ServerMeter::State state() const;
  void Drain();

  ChannelImpl& channel_;
  uint64_t hash_;
  const std::shared_ptr<ServerMeter> meter_;
  std::vector<std::unique_ptr<Subchannel>> subchannels_;
  std::vector<Subchannel*> usable_;
  Membership membership_ = Membership::kListed;
  Timer linger_{[this] { Drain(); }};
  Throttle throttle_;
  SendQueue queue_{this};
};

}  // namespace darpc::internal
