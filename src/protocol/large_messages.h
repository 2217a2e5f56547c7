// Messages that are larger than a slot. The frame that would have carried one announces its size,
// and pieces with the same ticket follow, between which any other frames may pass.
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

struct AccountedMessage {
  MessageBuffer message;
  Quota::Share share = {};
};

// Writes as much of `rest` as the open slot holds, and takes that off it.
void WritePiece(Endpoint& endpoint, Ticket ticket, Bytes& rest);

// Sends requests or replies. They go one after another, so that the peer assembles few at a time,
// but in two lanes, so that one of a few slots does not wait for one of megabytes.
class MessageSplitter {
 public:
  explicit MessageSplitter(Endpoint& endpoint)
      : lanes_{Lane(*this), Lane(*this)}, endpoint_(endpoint) {}

  size_t size() const { return messages_.size(); }

  // `bytes` lie in `owner`, or stay valid until `Drop`.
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

// Puts together those that arrive. Memory is taken at a message's first piece.
class MessageAssembler {
 public:
  using Done = absl::AnyInvocable<void(absl::StatusOr<AccountedMessage>)>;

  // Requests and streamed messages have a Quota each, so that stalled streams refuse no request.
  enum class Kind : bool { kOfCall, kStreamed };

  MessageAssembler(const Endpoint& endpoint, size_t quota)
      : endpoint_(endpoint), of_calls_(quota), streamed_(quota) {}

  // `head` is what stands in a frame in place of the message. Unless there is an error, which is
  // the peer's, `done` runs once: with the message, the quota's refusal, or what `Drop` or `End` is
  // told.
  absl::Status Expect(Ticket ticket, Bytes head, Kind kind, Done done);

  // One of a message that is not expected, as after `Drop`, is skipped.
  absl::Status OnPiece(const Frame& piece);

  void Drop(Ticket ticket, const absl::Status& why);
  void End(const absl::Status& why);

 private:
  struct Assembly {
    size_t missing;
    Quota* quota;  // Null if a stream's window is bound enough.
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
