#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "darpc/balancing.h"
#include "src/client/backend.h"

namespace darpc::internal {

// Owns a channel's Backends, and picks one for each call. It belongs to the holder of the channel's
// Loop.
class Balancer {
 public:
  explicit Balancer(ChannelImpl& channel);

  // Connects to the servers that are new, and has the others that are not named leave.
  void SetServers(std::span<const Address> addresses);

  void Close();
  bool finished() const;

  // Destroys the Backends that have left and finished, once none of them is on the stack.
  void RemoveFinishedLater();

  // Takes note of the Backends' states. `list_is_complete` is false until the first lookup has
  // ended.
  void Update(bool list_is_complete);

  // These return the servers in the list, all servers, and the servers that take calls now.
  std::span<Backend* const> listed() const { return listed_; }
  const std::vector<std::unique_ptr<Backend>>& all() const { return all_; }
  std::span<Backend* const> usable() const { return usable_; }

  // Returns the servers that share the calls without a route. Under failover that is one server.
  std::span<Backend* const> sharing() const { return usable().first(sharing_); }

  // Returns the one server that the call must go to, or null if `Pick` is to choose.
  absl::StatusOr<Backend*> Route(const Call& call);

  // Returns the index in `sharing` of the server to try first.
  size_t Pick(const Call& call);

  // Returns a usable server other than `taken`, unless there is no other.
  Backend& PickAnother(Backend& taken);

 private:
  bool IsWarmingUp(bool list_is_complete);
  Backend* OwnerOf(uint64_t key_hash) const;
  absl::StatusOr<Backend*> Find(const ServerId& server) const;
  absl::StatusOr<Backend*> AskPicker(const Call& call);
  size_t Random(size_t bound);

  ChannelImpl& channel_;
  std::vector<std::unique_ptr<Backend>> all_;
  std::vector<Backend*> listed_;
  std::vector<Backend*> usable_;
  size_t sharing_ = 0;
  size_t turn_ = 0;
  uint64_t random_state_;
  std::vector<PickRequest::Server> picker_input_;

  TimePoint warm_up_start_;  // New servers were listed then, while none was ready.
  bool warm_ = false;
  Timer warm_up_timer_;
  Timer removal_timer_;
};

}  // namespace darpc::internal
