#include "src/protocol/key_exchange.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <sys/random.h>

#include <algorithm>
#include <cerrno>

#include "src/base/errors.h"
#include "src/base/fork.h"

namespace darpc::internal {
namespace {

absl::Status HmacSha256(std::string_view secret, std::string_view text,
                        std::span<std::byte, 32> digest) {
  const ForkLock lock;  // A forked child must not inherit OpenSSL's locks while they are held.
  const bool made = HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
                         reinterpret_cast<const unsigned char*>(text.data()), text.size(),
                         reinterpret_cast<unsigned char*>(digest.data()), nullptr) != nullptr;
  return made ? absl::OkStatus()
              : absl::UnauthenticatedError("OpenSSL cannot compute HMAC-SHA256; see openssl.cnf");
}

}  // namespace

absl::Status KeyExchange::Prepare() {
  // The library's threads may connect while the process exits.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  Digest unused;
  return HmacSha256("a secret of no consequence", "", unused);
}

absl::Status KeyExchange::SendChallenge() {
  Digest& challenge = ChallengeBy(side_);
  if (getrandom(challenge.data(), challenge.size(), GRND_NONBLOCK) != std::ssize(challenge)) {
    return absl::UnauthenticatedError(Cat("no random bytes for a challenge: ", ErrnoText(errno)));
  }
  ByteWriter(endpoint_.Write({.type = FrameType::kChallenge}, challenge.size()))
      .Put(Bytes(challenge));
  return absl::OkStatus();
}

absl::StatusOr<const Key*> KeyExchange::OnFrame(const Frame& frame) {
  if (side_ == Side::kServer && frame.type == FrameType::kHello) {
    return absl::UnauthenticatedError(
        "it requires a key, and the client has none; set ChannelOptions::key or --key-file");
  }
  if (frame.type != expected_ || frame.payload.size() != sizeof(Digest)) {
    return absl::UnauthenticatedError(BadFrame(frame, "a frame ahead of the proof").message());
  }
  if (expected_ == FrameType::kProof) return OnProof(frame.payload);
  DARPC_RETURN_IF_ERROR(OnChallenge(frame.payload));
  return nullptr;
}

absl::Status KeyExchange::OnChallenge(Bytes challenge) {
  std::ranges::copy(challenge, ChallengeBy(peer()).begin());
  expected_ = FrameType::kProof;
  return side_ == Side::kServer ? SendChallenge() : SendProof(keys_.front());
}

absl::StatusOr<const Key*> KeyExchange::OnProof(Bytes proof) {
  for (const Key& key : keys_) {
    const absl::StatusOr<Digest> right = ProofBy(peer(), key);
    DARPC_RETURN_IF_ERROR(right.status());
    if (CRYPTO_memcmp(right->data(), proof.data(), right->size()) != 0) continue;
    if (side_ == Side::kServer) DARPC_RETURN_IF_ERROR(SendProof(key));
    return &key;
  }
  return absl::UnauthenticatedError(side_ == Side::kServer
                                        ? "the client's key is not among the server's"
                                        : "the server cannot prove that it has the key");
}

absl::Status KeyExchange::SendProof(const Key& key) {
  const absl::StatusOr<Digest> proof = ProofBy(side_, key);
  DARPC_RETURN_IF_ERROR(proof.status());
  ByteWriter(endpoint_.Write({.type = FrameType::kProof}, proof->size())).Put(Bytes(*proof));
  return absl::OkStatus();
}

// The label keeps one side's proof from serving as the other's.
absl::StatusOr<KeyExchange::Digest> KeyExchange::ProofBy(Side prover, const Key& key) const {
  const char* const label = prover == Side::kClient ? "darpc 1 client" : "darpc 1 server";
  Digest proof;
  DARPC_RETURN_IF_ERROR(
      HmacSha256(key.secret, Cat(label, AsText(by_client_), AsText(by_server_)), proof));
  return proof;
}

}  // namespace darpc::internal
