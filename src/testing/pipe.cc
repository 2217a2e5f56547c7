#include "src/testing/pipe.h"

#include <deque>
#include <vector>

#include "src/base/limits.h"
#include "src/protocol/wire.h"
#include "src/transport/common/preamble.h"

namespace darpc::internal {

class PipeLink final : public Link, public ListNode {
 public:
  PipeLink(PipeCluster& cluster, Side side, const LinkOptions& ours, const LinkOptions& theirs)
      : Link(Negotiate(Transport::kShm, {.host = "127.0.0.1"}, ours,
                       PreambleOf(Transport::kShm, theirs))),
        cluster_(cluster),
        side_(side),
        slot_(info().slot_size),
        unreported_credits_(ours.receive_queue_depth - kMinReceiveSlots) {}

  ~PipeLink() override { Disconnect(); }

  static void Join(PipeLink& one, PipeLink& other) {
    one.peer_ = &other;
    other.peer_ = &one;
  }

  absl::Status Start(LinkObserver& observer) override {
    observer_ = &observer;
    Notify();
    return absl::OkStatus();
  }

  std::span<std::byte> Reserve() override { return closing_.ok() ? slot_ : std::span<std::byte>(); }

  void Commit(size_t bytes) override {
    if (peer_ == nullptr) return;
    peer_->arrived_.push_back(WithoutDropped(Bytes(slot_).first(bytes)));
    peer_->Notify();
  }

  void Flush() override {}
  int Replenish() override { return std::exchange(unreported_credits_, 0); }

  void Close(absl::Status why) override {
    if (!closing_.ok()) return;
    closing_ = std::move(why);
    Notify();
    Disconnect();
  }

  void Deliver() {
    for (; !arrived_.empty(); arrived_.pop_front()) {
      ++unreported_credits_;
      observer_->OnReceived(arrived_.front());
    }
    if (closing_.ok()) return;
    Unlink();
    std::exchange(observer_, nullptr)->OnClosed(closing_);
  }

 private:
  void Notify() {
    if (observer_ != nullptr && !linked()) cluster_.ready_.PushBack(*this);
  }

  void Disconnect() {
    if (peer_ == nullptr) return;
    peer_->peer_ = nullptr;
    std::exchange(peer_, nullptr)->Close(PeerClosed());
  }

  // The slot itself always arrives, since it carries credits.
  std::vector<std::byte> WithoutDropped(Bytes slot) {
    std::vector<std::byte> kept(slot.begin(), slot.begin() + SlotHeader::kSize);
    ByteReader reader(slot.subspan(SlotHeader::kSize));
    for (Frame frame; ReadFrame(reader, frame);) {
      if (Drops(frame)) continue;
      const std::byte* const payload = frame.payload.data();
      kept.insert(kept.end(), payload - FrameHeader::kSize, payload + frame.payload.size());
    }
    return kept;
  }

  // A message goes or stays together with the headers before it.
  bool Drops(const Frame& frame) {
    const bool header = frame.type == FrameType::kMetadata || frame.type == FrameType::kPayloads ||
                        frame.type == FrameType::kAttachments;
    const bool message = (frame.flags & FrameHeader::kEnd) != 0;
    if (header || message) {
      if (!in_message_) dropping_ = cluster_.losses_.from(side_) > 0;
      if (dropping_ && message) --cluster_.losses_.from(side_);
    }
    in_message_ = header;
    return dropping_ && (header || message);
  }

  PipeCluster& cluster_;
  const Side side_;
  std::vector<std::byte> slot_;
  int unreported_credits_;
  PipeLink* peer_ = nullptr;
  LinkObserver* observer_ = nullptr;
  std::deque<std::vector<std::byte>> arrived_;
  absl::Status closing_;
  bool in_message_ = false;
  bool dropping_ = false;
};

PipeCluster::Pipe PipeCluster::MakePipeTo(PipeCluster& servers, const LinkOptions& client,
                                          const LinkOptions& server) {
  auto client_end = std::make_unique<PipeLink>(*this, Side::kClient, client, server);
  auto server_end = std::make_unique<PipeLink>(servers, Side::kServer, server, client);
  PipeLink::Join(*client_end, *server_end);
  return {std::move(client_end), std::move(server_end)};
}

int PipeCluster::Poll(int budget) {
  int links = 0;
  for (; links < budget && !ready_.empty(); ++links) ready_.PopFront().Deliver();
  return links;
}

bool PipeCluster::Arm() { return ready_.empty(); }

}  // namespace darpc::internal
