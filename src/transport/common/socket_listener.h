#pragma once

#include <list>

#include <memory>
#include <optional>
#include "src/base/fd.h"
#include "src/base/manager_thread.h"
#include "src/transport/common/transport_factory.h"

namespace darpc::internal {

// The server's side of one client's set-up, on a socket that it owns. No method blocks.
class ClientSetUp {
 public:
  using Wait = std::optional<Watch::For>;

  virtual ~ClientSetUp() = default;

  virtual const Fd& socket() const = 0;

  // Takes what has arrived. Returns what to wait for, or nothing once the client may be admitted.
  virtual absl::StatusOr<Wait> Advance() = 0;

  // Returns the core that the client has asked for.
  virtual std::optional<int> core() const = 0;

  // Makes the Link, which takes the socket, and answers the client.
  virtual LinkOrError Admit(const std::shared_ptr<LoopInterface>& loop) = 0;

  virtual void Refuse(const absl::Status& why) = 0;
};

// The Listener of a transport whose clients arrive on a socket. It sets all of them up at once, so
// that a stalled client delays no other. Only the manager thread may use it.
class SocketListener final : public Listener {
 public:
  using SetUpFactory = std::unique_ptr<ClientSetUp> (*)(const ListenRequest& request, Fd socket);

  // `socket` listens on the request's address, whose port is not zero.
  static absl::StatusOr<std::unique_ptr<Listener>> Start(const ListenRequest& request, Fd socket,
                                                         SetUpFactory new_set_up);

  uint16_t port() const final { return request_.address.port(); }

 private:
  // A client that has connected, and is not yet set up.
  struct PendingClient {
    PendingClient(SocketListener& listener, Fd fd)
        : set_up(listener.new_set_up_(listener.request_, std::move(fd))),
          ready([this, &listener] { listener.Advance(*this); }),
          deadline([this, &listener] { listener.pending_.erase(self); }) {}

    std::unique_ptr<ClientSetUp> set_up;
    Watch ready;
    Timer deadline;
    std::list<PendingClient>::iterator self;
  };

  SocketListener(ListenRequest request, Fd socket, SetUpFactory new_set_up)
      : request_(std::move(request)), socket_(std::move(socket)), new_set_up_(new_set_up) {}

  absl::Status WatchForClients() { return incoming_.Start(socket_.get(), Watch::For::kInput); }
  bool MakeRoom();
  void AcceptOne();
  void OnFailure(const absl::Status& why);
  void Pause(absl::Duration time);
  void Resume();
  void Advance(PendingClient& client);
  absl::Status AcceptClient(ClientSetUp& set_up) const;

  const ListenRequest request_;
  const Fd socket_;
  const SetUpFactory new_set_up_;
  Watch incoming_{[this] { AcceptOne(); }};
  Timer resume_{[this] { Resume(); }};
  std::list<PendingClient> pending_;
};

}  // namespace darpc::internal
