#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "src/base/timer.h"
#include "src/protocol/grpc/http2_stream.h"
#include "src/protocol/grpc/server_endpoint.h"

namespace darpc::internal {

// The server's side of one gRPC call, from its first header until its stream closes.
class GrpcServerCall final : public Http2Stream {
 public:
  using Ran = ServerProtocol::Ran;

  GrpcServerCall(GrpcServerEndpoint& server, StreamId id);

  // Returns false if the headers have left already.
  bool SendHeaders(const Metadata& metadata = {});
  void SetTrailers(const Metadata& metadata) { trailers_ = metadata; }

  // A call gets one of these two answers. `reply` is empty if the server streams.
  void Reply(AccountedMessage reply, bool large);
  void Fail(const absl::Status& status, Ran ran);

  // The connection takes no more calls. The second is for a call that no handler will see.
  void RefuseIfUnstarted();
  void TurnAway();

  void OnClosed(uint32_t error_code) override;

 private:
  enum class Stage { kHeaders, kAwaitingRequest, kDelivered, kAnswered };

  void OnHeader(std::string_view name, std::string_view value) override;
  void OnHeadersEnd() override;
  void OnMessage(Bytes message) override;
  void OnLargeMessage(AccountedMessage message) override;
  bool MustWaitForMemory(size_t size) override;
  void OnEndOfMessages(bool cut_short) override;
  void OnReadError(const absl::Status& why) override;
  void OnOutput() override;
  bool OnAllWritten() override;

  void Admit();
  void OnDeadline();
  void RefuseAsHttp(std::string_view http_status, std::string_view why);
  bool TakeOnlyRequest();
  void Finish(absl::Status status, Ran ran);
  HeaderList ResponseHeaders() const;
  void AddTrailers(HeaderList& headers) const;
  void UncountLargeReply();

  GrpcServerEndpoint& server_;
  Stage stage_ = Stage::kHeaders;
  IncomingCall call_;
  RequestExtras extras_;
  Timer request_deadline_{[this] { OnDeadline(); }};

  // These come from the request's headers.
  const Method* method_ = nullptr;
  std::string unknown_path_;
  bool is_post_ = false;
  bool is_grpc_ = false;
  bool accepts_gzip_ = false;
  std::optional<std::string> authorization_;
  std::string greeting_;
  absl::Status fault_;  // The first fault of the request becomes the call's status.

  bool headers_sent_ = false;
  bool has_large_reply_ = false;
  absl::Status status_;
  Ran ran_ = Ran::kMaybe;
  Metadata trailers_;
};

}  // namespace darpc::internal
