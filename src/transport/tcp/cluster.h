#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "src/base/clock.h"
#include "src/base/fd.h"
#include "src/base/list.h"
#include "src/transport/common/socket_cluster.h"
#include "src/transport/tcp/record.h"

namespace darpc::internal::tcp {

class TcpLink;

// Polls the tcp Links of one Loop, and owns the buffers that they share. A poll that finds nothing
// makes at most one system call:
//
//   traffic on several Links   a scan, by epoll_wait
//   traffic on one Link        a recv on that one, and now and then a scan
//   no traffic                 nothing, and now and then a scan
class TcpCluster final : public Cluster {
 public:
  using SendBuffer = std::array<std::byte, kMaxRecordSize>;

  TcpCluster(std::shared_ptr<LoopInterface> loop, Fd sockets)
      : Cluster(std::move(loop)), sockets_(std::move(sockets)) {}

  int Poll(int budget) override;
  void ExpectIdleLinksToWake() override { next_scan_ = TimePoint::min(); }
  bool Arm() override;
  int fd() const override { return sockets_.get(); }

  absl::Status Add(TcpLink& link);
  void RemoveLater(TcpLink& link);

  // Records that `link` has sent or received slots, so that more are likely.
  void NoteTraffic(TcpLink& link);

  // Sets whether `link` is told when its socket becomes writable.
  absl::Status WatchForOutput(TcpLink& link, bool wanted);

  // Links read into this buffer. It has room for a whole record behind the start of another.
  std::span<std::byte> receive_buffer() { return receive_buffer_; }

  std::unique_ptr<SendBuffer> TakeSendBuffer();
  void ReturnSendBuffer(std::unique_ptr<SendBuffer> buffer);

 private:
  int PollSockets(int budget);
  int Scan(int budget);
  int Read(TcpLink& link);
  int Remove(TcpLink& link);
  absl::Status Control(int operation, TcpLink& link, uint32_t events);

  const Fd sockets_;  // This is an epoll set.
  List<TcpLink> closing_;
  TcpLink* latest_ = nullptr;  // This Link had the latest traffic.
  int streak_ = 0;             // It has had the traffic this many times in a row.
  bool fresh_traffic_ = false;
  bool scanned_ = false;  // The latest round made a scan.
  TimePoint active_until_;
  TimePoint next_scan_;
  std::vector<std::unique_ptr<SendBuffer>> spare_;
  std::array<std::byte, 2 * kMaxRecordSize> receive_buffer_;
};

}  // namespace darpc::internal::tcp
