#include "src/protocol/large_messages.h"

#include <algorithm>

#include "src/base/errors.h"

namespace darpc::internal {
namespace {

constexpr size_t kLargestInFastLane = size_t{256} << 10;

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
  Lane& lane = lanes_[bytes.size() <= kLargestInFastLane ? 0 : 1];
  lane.queue.PushBack(message);
  endpoint_.AddSource(lane);
}

bool MessageSplitter::Lane::Emit() {
  if (queue.empty()) return false;
  Outgoing& message = queue.front();
  WritePiece(splitter.endpoint_, message.ticket, message.rest);
  if (message.rest.empty()) splitter.Drop(message.ticket);
  return !queue.empty();
}

absl::Status MessageAssembler::Expect(Ticket ticket, Bytes head, Kind kind, Done done) {
  uint32_t size = 0;
  if (!ByteReader(head).Get(size)) return ProtocolError("a large message has no size");
  if (size == 0 || size > endpoint_.max_message_size()) {
    return ProtocolError(Cat("a large message claims ", size, " bytes"));
  }
  Quota* const quota = kind == Kind::kOfCall  ? &of_calls_
                       : size > kStreamWindow ? &streamed_
                                              : nullptr;
  if (!assemblies_.try_emplace(ticket, Assembly{size, quota, std::move(done)}).second) {
    return ProtocolError("a large message begins inside another of its call");
  }
  return absl::OkStatus();
}

absl::Status MessageAssembler::OnPiece(const Frame& piece) {
  const auto found = assemblies_.find(piece.ticket);
  if (found == assemblies_.end()) return absl::OkStatus();
  Assembly& assembly = found->second;
  if (piece.payload.size() > assembly.missing) {
    return ProtocolError("a large message runs past its size");
  }
  if (assembly.next == nullptr) {
    if (Quota* const quota = assembly.quota) {
      if (quota->spent()) {
        const char* const what = quota == &streamed_ ? "streamed messages" : "requests";
        Drop(piece.ticket, QuotaSpent(what, quota->limit()));
        return absl::OkStatus();
      }
      assembly.result.share = quota->Take(assembly.missing);
    }
    assembly.next = assembly.result.message.Reset(assembly.missing);
  }
  assembly.next = ByteWriter(assembly.next).Put(piece.payload).next();
  assembly.missing -= piece.payload.size();
  if (assembly.missing == 0) {
    Assembly whole = std::move(assemblies_.extract(found).mapped());
    whole.done(std::move(whole.result));
  }
  return absl::OkStatus();
}

void MessageAssembler::Drop(Ticket ticket, const absl::Status& why) {
  if (auto node = assemblies_.extract(ticket)) node.mapped().done(why);
}

void MessageAssembler::End(const absl::Status& why) {
  for (auto& [ticket, assembly] : std::exchange(assemblies_, {})) assembly.done(why);
}

}  // namespace darpc::internal
