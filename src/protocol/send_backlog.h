#pragma once

#include <cstddef>
#include <vector>

#include "src/protocol/memory_budget.h"
#include "src/protocol/wire.h"

namespace darpc::internal {

// A queue of frames that wait for a credit or a send slot. Its Endpoint owns it.
class SendBacklog {
 public:
  explicit SendBacklog(std::shared_ptr<MemoryAccount> account) : charge_(std::move(account), 0) {}

  bool empty() const { return head_ == bytes_.size(); }

  // Counts the queued frames that are a request or an answer.
  size_t messages() const { return messages_; }

  // Returns where the payload goes. The pointer is valid until the SendBacklog next changes.
  std::byte* Push(const FrameHeader& header, size_t payload_size) {
    if (head_ > bytes_.size() / 2) {
      bytes_.erase(bytes_.begin(), bytes_.begin() + static_cast<ptrdiff_t>(head_));
      head_ = 0;
    }
    const size_t start = bytes_.size();
    bytes_.resize(start + FrameHeader::kSize + payload_size);
    messages_ += IsMessage(header);
    charge_.Resize(bytes_.size());
    return WriteFrameHeader(&bytes_[start], header, payload_size);
  }

  // Passes each frame to `send` in order, and stops at the first frame that `send` declines.
  template <typename Send>
  void Drain(Send send) {
    ByteReader reader(Bytes(bytes_).subspan(head_));
    for (Frame frame; ReadFrame(reader, frame) && send(frame);) {
      messages_ -= IsMessage(frame);
      head_ += FrameHeader::kSize + frame.payload.size();
    }
    if (!empty()) return;
    if (bytes_.capacity() > MemoryAccount::kGranule) bytes_ = std::vector<std::byte>();
    bytes_.clear();
    head_ = 0;
    charge_.Resize(0);
  }

 private:
  static size_t IsMessage(const FrameHeader& header) {
    return (header.flags & FrameHeader::kEnd) != 0 ? 1 : 0;
  }

  std::vector<std::byte> bytes_;
  size_t head_ = 0;
  size_t messages_ = 0;
  MemoryCharge charge_;
};

}  // namespace darpc::internal
