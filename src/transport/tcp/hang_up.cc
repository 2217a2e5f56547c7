#include "src/transport/tcp/hang_up.h"

#include <sys/socket.h>

#include <array>
#include <list>

#include "src/base/errors.h"
#include "src/base/manager.h"
#include "src/transport/tcp/socket.h"

namespace darpc::internal::tcp {
namespace {

constexpr absl::Duration kLinger = absl::Seconds(1);

// Peers that never hang up must not use up the descriptors.
constexpr size_t kMaxPartings = 256;

// A connection that is sending its last words, or waiting for the peer to hang up.
class Parting {
 public:
  Parting(Fd socket, std::vector<std::byte> last_words)
      : socket_(std::move(socket)), last_words_(std::move(last_words)) {}

  static void Begin(Fd socket, std::vector<std::byte> last_words) {
    if (all_.size() == kMaxPartings) all_.front().CutOff();
    Parting& parting = all_.emplace_back(std::move(socket), std::move(last_words));
    parting.self_ = std::prev(all_.end());
    Manager::Get().SetTimer(parting.deadline_, kLinger);
    parting.Advance();
  }

 private:
  void Advance() {
    if (!(said_all_ ? DiscardInput() : Speak()).ok()) all_.erase(self_);
  }

  absl::Status Speak() {
    while (!unsent_.empty()) {
      const absl::StatusOr<size_t> sent = Send(socket_, unsent_);
      DARPC_RETURN_IF_ERROR(sent.status());
      if (*sent == 0) return ready_.Start(socket_.get(), Watch::For::kOutput);
      unsent_ = unsent_.subspan(*sent);
    }
    shutdown(socket_.get(), SHUT_WR);
    said_all_ = true;
    DARPC_RETURN_IF_ERROR(DiscardInput());
    return ready_.Start(socket_.get(), Watch::For::kInput);
  }

  absl::Status DiscardInput() const {
    std::array<std::byte, 16384> bin;
    return Receive(socket_, bin).status();
  }

  // With a reset, or the kernel might deliver a request minutes after its call has failed.
  void CutOff() {
    ResetOnClose(socket_);
    all_.erase(self_);
  }

  static thread_local std::list<Parting> all_;  // Oldest first.

  const Fd socket_;
  const std::vector<std::byte> last_words_;
  Bytes unsent_ = last_words_;
  bool said_all_ = false;
  Watch ready_{[this] { Advance(); }};
  Timer deadline_{[this] { CutOff(); }};
  std::list<Parting>::iterator self_;
};

thread_local std::list<Parting> Parting::all_;

}  // namespace

void HangUp(Fd socket, std::vector<std::byte> last_words) {
  Parting::Begin(std::move(socket), std::move(last_words));
}

}  // namespace darpc::internal::tcp
