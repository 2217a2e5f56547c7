// A message that is larger than a slot travels in pieces. Its request, reply or message frame gives
// only its size. Pieces with the same ticket follow, and other frames may come between them.
#pragma once

#include <array>
#include <cstddef>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "darpc/internal/message_buffer.h"
#include "src/protocol/endpoint.h"
#include "src/protocol/quota.h"

namespace darpc::internal {

// A serialised message, incoming or outgoing, that counts against a Quota while it lives.
struct AccountedMessage {
  MessageBuffer message;
  Quota::Share share = {};
};

// Writes as much of `rest` as the open slot holds, and advances `rest` past those bytes.
void WritePiece(Endpoint& endpoint, Ticket ticket, Bytes& rest);

// Sends large requests or replies in pieces. Messages go one at a time, so that the peer assembles
// few at once. There are two lanes, so that a message of a few slots does not wait for a message of
// megabytes. The BulkState owns it.
class MessageSplitter {
 public:
  explicit MessageSplitter(Endpoint& endpoint)
      : lanes_{Lane(*this), Lane(*this)}, endpoint_(endpoint) {}

  size_t size() const { return messages_.size(); }

  // `bytes` must lie in `owner`, or stay valid until `Drop`.
  void Add(Ticket ticket, Bytes bytes, AccountedMessage owner = {});
  void Drop(Ticket ticket) { messages_.erase(ticket); }
  void End() { messages_.clear(); }

 private:
  struct Outgoing : ListNode {
    Ticket ticket;
    Bytes rest;
    AccountedMessage owner;
  };

  struct Lane final : FrameSource {
    explicit Lane(MessageSplitter& parent) : splitter(parent) {}
    bool Emit() override;

    MessageSplitter& splitter;
    List<Outgoing> queue;
  };

  std::array<Lane, 2> lanes_;
  Endpoint& endpoint_;
  absl::node_hash_map<Ticket, Outgoing> messages_;
};

// Reassembles incoming large messages. It allocates a message's memory when the first piece
// arrives. The BulkState owns it.
class MessageAssembler {
 public:
  using Done = absl::AnyInvocable<void(absl::StatusOr<AccountedMessage>)>;

  // Each kind has its own Quota, so that stalled streams never cause a request to be refused.
  enum class Kind : bool { kOfCall, kStreamed };

  MessageAssembler(const Endpoint& endpoint, size_t quota)
      : endpoint_(endpoint), of_calls_(quota), streamed_(quota) {}

  // Expects the message whose size is in `head`. An error means that the peer broke the protocol.
  // Otherwise `done` runs once, with the message, the quota's error, or the status that was passed
  // to `Drop` or `End`.
  absl::Status Expect(Ticket ticket, Bytes head, Kind kind, Done done);

  // Skips the piece if its message is not expected, as happens after `Drop`.
  absl::Status OnPiece(const Frame& piece);

  void Drop(Ticket ticket, const absl::Status& why);
  void End(const absl::Status& why);

 private:
  struct Assembly {
    size_t missing;
    Quota* quota;  // It is null if the stream's window already bounds the message.
    Done done;
    AccountedMessage result = {};
    std::byte* next = nullptr;
  };

  const Endpoint& endpoint_;
  Quota of_calls_;
  Quota streamed_;
  absl::flat_hash_map<Ticket, Assembly> assemblies_;
};

}  // namespace darpc::internal
