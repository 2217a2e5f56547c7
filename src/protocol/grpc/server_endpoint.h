#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "src/protocol/grpc/http2_endpoint.h"
#include "src/protocol/server_protocol.h"

namespace darpc::internal {

class GrpcServerCall;

// The server's side of one gRPC connection. gRPC has no hello, so the first call that is
// authenticated stands for it, and a rejection is the status of that call.
class GrpcServerEndpoint final : public Http2Endpoint, public ServerProtocol {
 public:
  GrpcServerEndpoint(Loop& loop, std::unique_ptr<Link> link, const Settings& settings,
                     Owner& owner);

  absl::Status Start() override;
  void Welcome() override;

  void PauseIfShortOfMemory() override;

  bool SendInitialMetadata(Ticket ticket, const Metadata& metadata) override;
  absl::Status CheckMetadata(const Metadata& metadata) const override;
  void SendMetadata(Ticket ticket, const Metadata& metadata) override;
  bool IsSmallReply(size_t size) const override;
  std::byte* Reply(Ticket ticket, size_t size) override;
  void Fail(Ticket ticket, const absl::Status& status, Ran ran) override;

  // Each call's own status says whether it has run.
  void Unaccept(Ticket /*first*/) override { StopAccepting(); }
  void GoAway() override;
  void Close(const absl::Status& why) override;

 private:
  friend class GrpcServerCall;

  void OnNewStream(StreamId id) override;
  void OnSettings() override;
  void OnSent() override;
  void OnPingAnswered() override;
  void OnReset() override;
  void OnEnded(absl::Status why) override;

  size_t unsent_answers() const override { return 0; }  // Their streams count at the client.
  size_t unsent_large_replies() const override { return large_replies_; }
  bool holds_output() const override { return blocked() || stream_count() > unanswered(); }
  void SendLargeReply(Ticket ticket, AccountedMessage reply) override;

  bool needs_token() const;
  absl::Status Authenticate(const std::optional<std::string>& authorization);
  void GreetOnce(std::string_view greeting);
  void SetWindowOfNewCalls(uint32_t bytes);
  Backpressure& backpressure();
  void SubmitGoAway(std::string_view text, nghttp2_error_code error = NGHTTP2_NO_ERROR);

  // Counts the call as answered. Returns null if the answer can no longer be sent.
  GrpcServerCall* BeginAnswer(Ticket ticket);
  GrpcServerCall* FindCall(Ticket ticket) const;

  bool has_settings_ = false;
  bool awaits_ping_ = false;
  size_t large_replies_ = 0;
  uint64_t streams_opened_ = 0;
  uint64_t resets_ = 0;
  absl::Status rejection_;  // It is OK unless the client has been rejected.
};

}  // namespace darpc::internal
