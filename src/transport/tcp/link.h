#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "src/base/fd.h"
#include "src/base/list.h"
#include "src/transport/common/hang_up_watch.h"
#include "src/transport/common/transport_factory.h"
#include "src/transport/tcp/cluster.h"
#include "src/transport/tcp/stream_socket.h"

namespace darpc::internal::tcp {

// A Link over a TCP socket. The slots of one flush share a write, and the slots that have arrived
// share a read. An idle Link holds no buffer. For darpc's protocol each slot is a record, and for
// gRPC the bytes pass as they are.
class TcpLink final : public Link, public ListNode {
 public:
  // The kernel's buffer stands in for the receive slots, of which the peer may use `receive_slots`.
  TcpLink(LinkInfo info, int receive_slots, StreamSocket socket,
          std::shared_ptr<TcpCluster> cluster);

  // The manager thread calls this once set-up is over, and from then on closes the Link when the
  // peer hangs up. Otherwise a passive client would send its next call into a connection that ended
  // long ago. It takes `socket` unless there is no Cluster.
  static LinkOrError Create(LinkInfo info, int receive_slots, StreamSocket& socket,
                            const std::shared_ptr<LoopInterface>& loop);
  static LinkOrError CreateForGrpc(Peer peer, StreamSocket& socket,
                                   const std::shared_ptr<LoopInterface>& loop);
  ~TcpLink() override;

  absl::Status Start(LinkObserver& observer) override;
  std::span<std::byte> Reserve() override;
  void Commit(size_t bytes) override;
  void Flush() override;
  int Replenish() override { return std::exchange(unannounced_, 0); }
  void Probe() override;
  size_t undelivered() const override;
  void Close(absl::Status why) override;

  // The rest is for the Cluster.

  const Fd& socket() const { return socket_.fd; }

  // Reads once, hands the slots that are whole to the observer, and returns how many.
  int Deliver();

  // Delivers everything that has arrived.
  int DeliverRest();

  void OnWritable();
  void OnRemoved();

 private:
  bool has_records() const { return info().protocol == Protocol::kDarpc; }
  bool closing() const { return !closing_.ok(); }
  bool may_send() const { return !blocked_ && !closing(); }
  Bytes unsent() const { return Bytes(*output_).subspan(sent_, committed_ - sent_); }

  void Transmit();
  void SetBlocked(bool blocked);
  int Unpack(Bytes input);
  void StopReading(absl::Status why);

  const std::shared_ptr<TcpCluster> cluster_;
  StreamSocket socket_;
  const size_t header_size_ = has_records() ? sizeof(RecordWord) : 0;
  std::unique_ptr<HangUpWatch> hang_up_;  // Only the manager thread may destroy it.
  LinkObserver* observer_ = nullptr;
  absl::Status closing_;

  std::unique_ptr<TcpCluster::SendBuffer> output_;  // It is null unless there is output.
  size_t committed_ = 0;
  size_t sent_ = 0;
  bool blocked_ = false;  // The socket is full. No slot is reserved until `output_` has left.

  std::vector<std::byte> partial_;  // This is the start of a record whose end has not arrived.
  const int receive_slots_;
  int unannounced_;  // This many free receive slots are not yet credits.
  bool reading_ = true;
};

}  // namespace darpc::internal::tcp
