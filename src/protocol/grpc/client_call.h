#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "src/protocol/grpc/client_endpoint.h"
#include "src/protocol/grpc/http2_stream.h"
#include "src/protocol/grpc/status.h"

namespace darpc::internal {

// The client's side of one gRPC call, for as long as the call is in flight.
class GrpcClientCall final : public Http2Stream {
 public:
  // The stream's headers have been submitted.
  GrpcClientCall(GrpcClientEndpoint& client, StreamId id, OutgoingCall& call, Bytes request);

  // Takes the call off the connection, and tells the server if it may still be working on it.
  OutgoingCall& Detach();

 private:
  void OnHeader(std::string_view name, std::string_view value) override;
  void OnHeadersEnd() override;
  void OnEndOfData() override;
  void OnClosed(uint32_t error_code) override;
  void OnMessage(Bytes message) override { OnLargeMessage({MessageBuffer(message)}); }
  void OnLargeMessage(AccountedMessage message) override;
  void OnEndOfMessages(bool cut_short) override;
  void OnReadError(const absl::Status& why) override;
  bool OnAllWritten() override { return false; }

  GrpcClientEndpoint& client_;
  OutgoingCall& call_;
  bool needs_reset_ = true;
  bool detached_ = false;

  int http_status_ = 0;
  std::string content_type_;
  Metadata metadata_;
  absl::Status metadata_fault_;
  StatusReader status_;
  bool not_run_ = false;
  std::optional<MessageBuffer> reply_;
};

}  // namespace darpc::internal
