#include "src/transport/tcp/lingering_close.h"

#include <sys/socket.h>

#include <array>
#include <list>

#include "src/base/errors.h"
#include "src/base/manager_thread.h"
#include "src/transport/tcp/socket.h"

namespace darpc::internal::tcp {
namespace {

constexpr absl::Duration kLinger = absl::Seconds(1);

// Peers that never hang up must not use up the descriptors.
constexpr size_t kMaxLingering = 256;

// A socket that is sending its final bytes, or waiting for the peer to hang up. The list `all_`
// owns it, on the manager thread.
class LingeringSocket {
 public:
  LingeringSocket(StreamSocket socket, std::vector<std::byte> final_bytes)
      : socket_(std::move(socket)), final_bytes_(std::move(final_bytes)) {}

  static void Begin(StreamSocket socket, std::vector<std::byte> final_bytes) {
    if (all_.size() == kMaxLingering) all_.front().Abort();
    LingeringSocket& lingering = all_.emplace_back(std::move(socket), std::move(final_bytes));
    lingering.self_ = std::prev(all_.end());
    ManagerThread::Get().SetTimer(lingering.deadline_, kLinger);
    lingering.Advance();
  }

 private:
  void Advance() {
    if (!(sent_all_ ? DiscardInput() : SendFinalBytes()).ok()) all_.erase(self_);
  }

  absl::Status SendFinalBytes() {
    while (!unsent_.empty()) {
      const absl::StatusOr<size_t> sent = socket_.Send(unsent_);
      DARPC_RETURN_IF_ERROR(sent.status());
      if (*sent == 0) return ready_.Start(socket_.fd.get(), Watch::For::kOutput);
      unsent_ = unsent_.subspan(*sent);
    }
    if (socket_.tls != nullptr) socket_.tls->SendCloseNotify(socket_.fd);
    shutdown(socket_.fd.get(), SHUT_WR);
    sent_all_ = true;
    DARPC_RETURN_IF_ERROR(DiscardInput());
    return ready_.Start(socket_.fd.get(), Watch::For::kInput);
  }

  absl::Status DiscardInput() const {
    std::array<std::byte, 16384> discarded;
    return Receive(socket_.fd, discarded).status();
  }

  // Without a reset, the kernel might deliver a request minutes after its call has failed.
  void Abort() {
    ResetOnClose(socket_.fd);
    all_.erase(self_);
  }

  static thread_local std::list<LingeringSocket> all_;  // The oldest comes first.

  const StreamSocket socket_;
  const std::vector<std::byte> final_bytes_;
  Bytes unsent_ = final_bytes_;
  bool sent_all_ = false;
  Watch ready_{[this] { Advance(); }};
  Timer deadline_{[this] { Abort(); }};
  std::list<LingeringSocket>::iterator self_;
};

thread_local std::list<LingeringSocket> LingeringSocket::all_;

}  // namespace

void HangUp(StreamSocket socket, std::vector<std::byte> final_bytes) {
  LingeringSocket::Begin(std::move(socket), std::move(final_bytes));
}

}  // namespace darpc::internal::tcp
