#pragma once

#include <cstddef>
#include <list>
#include <vector>

#include "src/base/fd.h"
#include "src/base/manager_thread.h"
#include "src/transport/common/preamble.h"
#include "src/transport/common/transport_factory.h"

namespace darpc::internal {

// The Listener of a transport whose clients arrive on a socket. It waits for all their preambles at
// once, so that a stalled client delays no other. Only the manager thread may use it.
class SocketListener : public Listener {
 public:
  absl::Status Start() { return incoming_.Start(socket_.get(), Watch::For::kInput); }

  uint16_t port() const final { return request_.address.port(); }

 protected:
  // `socket` listens on the request's address, whose port is not zero.
  SocketListener(Transport transport, const ListenRequest& request, Fd socket)
      : transport_(transport), request_(request), socket_(std::move(socket)) {}

  // Appends the bytes that have arrived to `preamble`. Returns true once no more are needed.
  virtual absl::StatusOr<bool> Receive(const Fd& socket, std::vector<std::byte>& preamble) = 0;

  // Makes the Link, which takes `socket`, and answers the client with `ours`.
  virtual LinkOrError Admit(Fd& socket, const Preamble& theirs, const Preamble& ours,
                            const std::shared_ptr<LoopInterface>& loop) = 0;

  virtual void Refuse(Fd socket, std::vector<std::byte> refusal) = 0;

  const ListenRequest& request() const { return request_; }

 private:
  // A client that has connected, and has yet to send its preamble.
  struct PendingClient {
    PendingClient(SocketListener& listener, Fd fd)
        : socket(std::move(fd)),
          input([this, &listener] { listener.OnReadable(*this); }),
          deadline([this, &listener] { listener.pending_.erase(self); }) {}

    Fd socket;
    std::vector<std::byte> preamble;
    Watch input;
    Timer deadline;
    std::list<PendingClient>::iterator self;
  };

  void AcceptOne();
  void Pause(const absl::Status& why);
  void Resume();
  void OnReadable(PendingClient& client);
  absl::Status AcceptClient(PendingClient& client);

  const Transport transport_;
  const ListenRequest request_;
  const Fd socket_;
  Watch incoming_{[this] { AcceptOne(); }};
  Timer resume_{[this] { Resume(); }};
  std::list<PendingClient> pending_;
};

}  // namespace darpc::internal
