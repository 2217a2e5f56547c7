#pragma once

#include <memory>

#include "absl/container/flat_hash_map.h"
#include "src/protocol/large_messages.h"
#include "src/protocol/offers.h"
#include "src/protocol/stream.h"
#include "src/protocol/transfers.h"

namespace darpc::internal {

// All that a connection carries beyond messages that fit in a slot. It is the same on both sides,
// and is made when it is first needed.
struct BulkState {
  BulkState(Endpoint& endpoint, Side side, size_t quota);

  // Takes any frame that the Endpoint does not know. An error is the peer's.
  absl::Status OnFrame(const Frame& frame);

  // Sends and takes nothing more for a call.
  void Forget(Ticket ticket, const absl::Status& why);

  // The Link has closed.
  void End(const absl::Status& why);

  MessageSplitter outgoing;
  Quota unsent;  // Of `outgoing`, on a server.
  MessageAssembler incoming;
  absl::flat_hash_map<Ticket, std::shared_ptr<Stream>> streams;
  Offers offers;
  Transfers transfers;

 private:
  absl::Status OnStreamFrame(const Frame& frame);
};

}  // namespace darpc::internal
