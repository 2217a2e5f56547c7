#include "src/protocol/large_messages.h"

#include <algorithm>
#include <vector>

#include "src/base/errors.h"

namespace darpc::internal {
namespace {

// So a message that has been told to proceed never waits behind one that is paused.
constexpr size_t kLargestInFastLane = kLargestUnaskedRequest;

}  // namespace

void WritePiece(Endpoint& endpoint, Ticket ticket, Bytes& rest) {
  const Bytes piece = rest.first(std::min(rest.size(), endpoint.room()));
  ByteWriter(endpoint.Write({.type = FrameType::kPiece, .ticket = ticket}, piece.size()))
      .Put(piece);
  rest = rest.subspan(piece.size());
}

void MessageSplitter::Add(Ticket ticket, Bytes bytes, AccountedMessage owner) {
  Outgoing& message = messages_[ticket];
  message.ticket = ticket;
  message.rest = bytes;
  message.owner = std::move(owner);
  Enqueue(message);
}

void MessageSplitter::AddWaiting(Ticket ticket, Bytes bytes) {
  Outgoing& message = messages_[ticket];
  message.ticket = ticket;
  message.rest = bytes;
  message.may_pause = false;
}

void MessageSplitter::Proceed(Ticket ticket) {
  const auto found = messages_.find(ticket);
  if (found != messages_.end() && !found->second.linked()) Enqueue(found->second);
}

void MessageSplitter::set_paused(bool paused) {
  paused_ = paused;
  for (Lane& lane : lanes_) {
    if (!paused && !lane.queue.empty()) endpoint_.AddSource(lane);
  }
}

void MessageSplitter::Enqueue(Outgoing& message) {
  Lane& lane = lanes_[message.rest.size() <= kLargestInFastLane ? 0 : 1];
  lane.queue.PushBack(message);
  endpoint_.AddSource(lane);
}

bool MessageSplitter::Lane::Emit() {
  if (queue.empty() || (splitter.paused_ && queue.front().may_pause)) return false;
  Outgoing& message = queue.front();
  message.may_pause = false;
  WritePiece(splitter.endpoint_, message.ticket, message.rest);
  if (message.rest.empty()) splitter.Drop(message.ticket);
  return !queue.empty();
}

absl::Status MessageAssembler::Expect(Ticket ticket, Bytes head, Kind kind, Done done) {
  uint32_t size = 0;
  if (!ByteReader(head).Get(size)) return ProtocolError("a large message has no size");
  return Expect(ticket, size_t{size}, kind, std::move(done));
}

absl::Status MessageAssembler::Expect(Ticket ticket, size_t size, Kind kind, Done done) {
  if (size == 0 || size > endpoint_.max_message_size()) {
    return ProtocolError(Cat("a large message claims ", size, " bytes"));
  }
  Quota* const quota = kind == Kind::kOfCall  ? &of_calls_
                       : size > kStreamWindow ? &streamed_
                                              : nullptr;
  if (!assemblies_.try_emplace(ticket, Assembly{size, quota, std::move(done), kind == Kind::kSmall})
           .second) {
    return ProtocolError("a large message begins inside another of its call");
  }
  return absl::OkStatus();
}

absl::Status MessageAssembler::OnPiece(Ticket ticket, Bytes piece) {
  const auto found = assemblies_.find(ticket);
  if (found == assemblies_.end()) return absl::OkStatus();
  Assembly& assembly = found->second;
  if (piece.size() > assembly.missing) {
    return ProtocolError("a large message runs past its size");
  }
  if (assembly.next == nullptr) {
    if (const absl::Status status = Allocate(assembly); !status.ok()) {
      Drop(ticket, status);
      return absl::OkStatus();
    }
  }
  assembly.next = ByteWriter(assembly.next).Put(piece).next();
  assembly.missing -= piece.size();
  if (assembly.missing == 0) {
    Assembly whole = std::move(assemblies_.extract(found).mapped());
    reserved_bytes_ -= whole.reserved;
    whole.done(std::move(whole.result));
  }
  return absl::OkStatus();
}

absl::Status MessageAssembler::Allocate(Assembly& assembly) {
  const size_t size = assembly.missing;
  if (Quota* const quota = assembly.quota) {
    if (quota->spent())
      return QuotaSpent(quota == &streamed_ ? "streamed messages" : "requests", quota->limit());
    assembly.result.share = quota->Take(size);
  }
  if (const auto& account = endpoint_.account(); account != nullptr && assembly.reserved == 0) {
    DARPC_RETURN_IF_ERROR(assembly.small ? account->CheckRoom(size) : account->CheckShare(size));
    assembly.result.charge = MemoryCharge(account, size);
  }
  return CatchOutOfMemory("receiving a large message", [&] {
    assembly.next = assembly.result.message.Reset(size);
    return absl::OkStatus();
  });
}

void MessageAssembler::Reserve(Ticket ticket, MemoryCharge charge) {
  Assembly& assembly = assemblies_.at(ticket);
  reserved_bytes_ += assembly.reserved = charge.bytes();
  assembly.result.charge = std::move(charge);
}

void MessageAssembler::DropReserved(const absl::Status& why) {
  std::vector<Ticket> reserved;
  for (const auto& [ticket, assembly] : assemblies_) {
    if (assembly.reserved > 0) reserved.push_back(ticket);
  }
  for (const Ticket ticket : reserved) Drop(ticket, why);
}

void MessageAssembler::Drop(Ticket ticket, const absl::Status& why) {
  auto node = assemblies_.extract(ticket);
  if (!node) return;
  reserved_bytes_ -= node.mapped().reserved;
  node.mapped().done(why);
}

void MessageAssembler::End(const absl::Status& why) {
  reserved_bytes_ = 0;
  for (auto& [ticket, assembly] : std::exchange(assemblies_, {})) assembly.done(why);
}

}  // namespace darpc::internal
