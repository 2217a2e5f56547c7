#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "absl/status/statusor.h"
#include "darpc/key.h"
#include "src/protocol/endpoint.h"

namespace darpc::internal {

// Runs one side of the exchange in which both sides prove a shared key before the hello. Its four
// frames are the client's challenge, the server's challenge, the client's proof and the server's
// proof. The client proves first, so that an unknown client gets nothing to guess the key from. An
// Endpoint owns it, and only the Loop's holder may call it.
class KeyExchange {
 public:
  // Loads libcrypto's algorithms, which takes milliseconds, so that no Loop has to.
  static absl::Status Prepare();

  // A client passes one key. The keys must outlive the KeyExchange.
  KeyExchange(Endpoint& endpoint, Side side, std::span<const Key> keys)
      : endpoint_(endpoint), side_(side), keys_(keys) {}

  // The client starts with this.
  absl::Status SendChallenge();

  // Returns the key once the peer has proved it, and null before. Every error is UNAUTHENTICATED.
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
