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
#include "src/protocol/large_message_quota.h"
#include "src/protocol/memory_budget.h"

namespace darpc::internal {

// A serialised message, incoming or outgoing, that counts against a Quota and a MemoryBudget while
// it lives.
struct AccountedMessage {
  MessageBuffer message;
  Quota::Share share = {};
  MemoryCharge charge = {};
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
  // Does the same, but the message waits for `Proceed`.
  void AddWaiting(Ticket ticket, Bytes bytes);
  void Proceed(Ticket ticket);

  // While it is paused, it starts no message that has not been told to proceed.
  void set_paused(bool paused);

  void Drop(Ticket ticket) { messages_.erase(ticket); }
  void End() { messages_.clear(); }

 private:
  struct Outgoing : ListNode {
    Ticket ticket;
    Bytes rest;
    AccountedMessage owner;
    bool may_pause = true;
  };

  struct Lane final : FrameSource {
    explicit Lane(MessageSplitter& parent) : splitter(parent) {}
    bool Emit() override;

    MessageSplitter& splitter;
    List<Outgoing> queue;
  };

  void Enqueue(Outgoing& message);

  std::array<Lane, 2> lanes_;
  bool paused_ = false;
  Endpoint& endpoint_;
  absl::node_hash_map<Ticket, Outgoing> messages_;
};

// Reassembles incoming large messages. It allocates a message's memory when the first piece
// arrives. The BulkState or an Http2Endpoint owns it.
class MessageAssembler {
 public:
  using Done = absl::AnyInvocable<void(absl::StatusOr<AccountedMessage>)>;

  // Each kind has its own Quota, so that stalled streams never cause a request to be refused.
  // A small message has only been cut in two on its way, so it meets no limit that a whole one
  // would not meet.
  enum class Kind { kOfCall, kStreamed, kSmall };

  MessageAssembler(const EndpointBase& endpoint, size_t quota)
      : endpoint_(endpoint), of_calls_(quota), streamed_(quota) {}

  // Expects the message whose size is in `head`. An error means that the peer broke the protocol.
  // Otherwise `done` runs once, with the message, the error of a limit, or the status that was
  // passed to `Drop` or `End`.
  absl::Status Expect(Ticket ticket, Bytes head, Kind kind, Done done);
  absl::Status Expect(Ticket ticket, size_t size, Kind kind, Done done);

  // Skips the piece if its message is not expected, as happens after `Drop`.
  absl::Status OnPiece(Ticket ticket, Bytes piece);

  size_t size() const { return assemblies_.size(); }
  bool expects(Ticket ticket) const { return assemblies_.contains(ticket); }

  // Pays for an expected message in advance, so that the budget cannot refuse it.
  void Reserve(Ticket ticket, MemoryCharge charge);

  // These are about the reserved messages that are not yet whole.
  size_t reserved_bytes() const { return reserved_bytes_; }
  void DropReserved(const absl::Status& why);

  void Drop(Ticket ticket, const absl::Status& why);
  void End(const absl::Status& why);

 private:
  struct Assembly {
    size_t missing;
    Quota* quota;  // It is null if the stream's window already bounds the message.
    Done done;
    bool small = false;
    AccountedMessage result = {};
    std::byte* next = nullptr;
    size_t reserved = 0;
  };

  absl::Status Allocate(Assembly& assembly);

  const EndpointBase& endpoint_;
  Quota of_calls_;
  Quota streamed_;
  size_t reserved_bytes_ = 0;
  absl::flat_hash_map<Ticket, Assembly> assemblies_;
};

}  // namespace darpc::internal
