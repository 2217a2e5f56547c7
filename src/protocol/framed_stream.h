#pragma once

#include <memory>

#include "src/protocol/endpoint.h"
#include "src/protocol/stream.h"

namespace darpc::internal {

// Moves one Stream's messages in the frames of darpc's protocol, for as long as it lives. The
// BulkState owns it.
class FramedStream final : private StreamTransport, private FrameSource {
 public:
  FramedStream(Endpoint& endpoint, Ticket ticket, std::shared_ptr<Stream> stream,
               Stream::OnFailure on_failure = {});
  ~FramedStream() { Detach(); }

  // Stops moving messages.
  void Detach();

  // An error means that the peer broke the protocol.
  absl::Status OnFrame(const Frame& frame, MessageAssembler& assembler);

 private:
  absl::Status OnMessage(const Frame& frame, MessageAssembler& assembler);
  void OnStreamReady() override { endpoint_.AddSource(*this); }
  bool Emit() override;
  void EmitMessage(AccountedMessage next);

  Endpoint& endpoint_;
  const Ticket ticket_;
  const std::shared_ptr<Stream> stream_;
  AccountedMessage large_;  // This message is being sent in pieces.
  Bytes large_rest_;        // These bytes of `large_` are still unsent.
  bool assembling_ = false;
};

}  // namespace darpc::internal
