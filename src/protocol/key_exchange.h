#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "absl/status/statusor.h"
#include "darpc/key.h"
#include "src/protocol/endpoint.h"

namespace darpc::internal {

// One side's part in the four frames by which both prove a shared key, ahead of the hello: the
// client's challenge, the server's challenge, the client's proof, the server's proof. The client
// proves first, so that a server gives a stranger nothing to guess the key from.
class KeyExchange {
 public:
  // Loads libcrypto's algorithms, which takes milliseconds, so that no Loop has to.
  static absl::Status Prepare();

  // A client has one key. The keys outlive it.
  KeyExchange(Endpoint& endpoint, Side side, std::span<const Key> keys)
      : endpoint_(endpoint), side_(side), keys_(keys) {}

  // The client starts with this.
  absl::Status SendChallenge();

  // The key once the peer has proved it, and null until then. Every error is UNAUTHENTICATED.
  absl::StatusOr<const Key*> OnFrame(const Frame& frame);

 private:
  using Digest = std::array<std::byte, 32>;

  absl::Status OnChallenge(Bytes challenge);
  absl::StatusOr<const Key*> OnProof(Bytes proof);
  absl::Status SendProof(const Key& key);
  absl::StatusOr<Digest> ProofBy(Side prover, const Key& key) const;
  Digest& ChallengeBy(Side side) { return side == Side::kClient ? by_client_ : by_server_; }
  Side peer() const { return Opposite(side_); }

  Endpoint& endpoint_;
  const Side side_;
  const std::span<const Key> keys_;
  FrameType expected_ = FrameType::kChallenge;
  Digest by_client_ = {};
  Digest by_server_ = {};
};

}  // namespace darpc::internal
