#pragma once

#include "absl/container/node_hash_map.h"
#include "src/protocol/framed_stream.h"
#include "src/protocol/large_messages.h"
#include "src/protocol/offered_memory.h"
#include "src/protocol/transfer_scheduler.h"

namespace darpc::internal {

// A connection's state for large messages, streams and transfers, the same on both sides. The
// Endpoint creates it at first use and owns it. Only the Loop's holder may use it or its members.
struct BulkState {
  BulkState(Endpoint& endpoint, Side side, size_t quota);

  // Handles any frame that the Endpoint does not. An error means that the peer broke the protocol.
  absl::Status OnFrame(const Frame& frame);

  // Stops sending and receiving for the call.
  void Forget(Ticket ticket, const absl::Status& why);

  // Fails all unfinished work, after the Link has closed.
  void End(const absl::Status& why);

  MessageSplitter outgoing;

  MessageAssembler incoming;
  absl::node_hash_map<Ticket, FramedStream> streams;
  OfferedMemory offers;
  TransferScheduler transfers;

 private:
  absl::Status OnStreamFrame(const Frame& frame);
};

}  // namespace darpc::internal
