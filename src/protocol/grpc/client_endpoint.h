#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "src/protocol/client_protocol.h"
#include "src/protocol/grpc/http2_endpoint.h"

namespace darpc::internal {

// The client's side of one gRPC connection. It is ready once the server's settings have arrived.
class GrpcClientEndpoint final : public Http2Endpoint, public ClientProtocol {
 public:
  struct GrpcSettings {
    std::string authority;
    std::string token = {};
    bool gzip = false;
  };

  GrpcClientEndpoint(Loop& loop, std::unique_ptr<Link> link, const Settings& settings,
                     GrpcSettings grpc, Owner& owner);

  absl::Status Start(std::string_view greeting, RedirectToken token) override;
  size_t free_capacity() const override;
  absl::Status CheckCall(const OutgoingCall& call) const override;
  bool TrySend(OutgoingCall& call, Bytes request) override;
  void Withdraw(OutgoingCall& call) override;

 private:
  friend class GrpcClientCall;

  void OnSettings() override { has_settings_ = true; }
  void OnGoAway(StreamId last, uint32_t error_code, std::string_view text) override;
  void OnSent() override;
  void OnEnded(absl::Status why) override;

  uint64_t signs_of_life() override { return traffic().slots_received.get(); }
  bool awaits_server() override { return stream_count() > 0 || awaits_room_; }
  void SendPing() override;
  bool is_exhausted() const override;
  void AwaitDrain() override { FlushLater(); }

  size_t free_streams() const;
  HeaderList HeadersOf(const OutgoingCall& call) const;
  void LoseCallsAfter(StreamId last, const absl::Status& why, Loss loss);

  const GrpcSettings grpc_;
  std::string greeting_;
  bool has_settings_ = false;
  bool awaits_room_ = false;
  size_t unary_calls_ = 0;
  absl::Status go_away_;  // It has the reason that the server gave.
};

}  // namespace darpc::internal
