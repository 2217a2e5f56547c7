#pragma once

#include <nghttp2/nghttp2.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "src/protocol/endpoint_base.h"
#include "src/protocol/grpc/headers.h"
#include "src/protocol/grpc/http2_stream.h"
#include "src/protocol/large_messages.h"

namespace darpc::internal {

// The base of both sides of a gRPC connection. It runs an nghttp2 session on a Link, and passes
// each stream's events to its Http2Stream. Frames that are submitted in one round of the Loop share
// a write. Only the Loop's holder may call it.
class Http2Endpoint : public EndpointBase {
 public:
  void Abort(absl::Status why) final;

  // The remaining public methods are for the Http2Streams.

  // Returns the session, and has whatever is submitted to it sent at the end of the round.
  nghttp2_session* Submit();

  // Returns the data source that calls `Produce` on the submitted stream.
  static const nghttp2_data_provider* DataSource();

  void ResumeData(StreamId id);
  void Reset(StreamId id, nghttp2_error_code error);
  void ReturnWindow(StreamId id, size_t bytes);
  void WidenWindow(StreamId id, size_t bytes);
  MessageAssembler& assembler() { return assembler_; }

  // Has `stream.Advance` run at the end of the round.
  void AdvanceLater(Http2Stream& stream);

  // A server inflates only so much in one round, so that no client can hold up its core. If this
  // returns false, the stream is advanced in a later round.
  bool MayInflate(Http2Stream& stream, size_t bytes);

  // Stops the stream, and destroys it at the end of the round.
  void Remove(Http2Stream& stream);

 protected:
  Http2Endpoint(Loop& loop, std::unique_ptr<Link> link, Side side, const Limits& limits);
  ~Http2Endpoint();

  // Starts the Link, and submits this side's settings with `extra` among them. The peer may have
  // `window` bytes on their way. That window is returned as soon as they arrive, so that one
  // stalled stream stalls no other.
  absl::Status StartSession(nghttp2_settings_entry extra, size_t window);

  // The client has opened a stream.
  virtual void OnNewStream(StreamId /*id*/) {}
  virtual void OnSettings() = 0;
  virtual void OnPingAnswered() {}
  virtual void OnReset() {}
  virtual void OnGoAway(StreamId /*last*/, uint32_t /*error_code*/, std::string_view /*text*/) {}

  // This runs in each flush, after everything that can be sent has been sent. It may submit more.
  virtual void OnSent() = 0;

  // This runs once, as the last call, and may destroy the Http2Endpoint.
  virtual void OnEnded(absl::Status why) = 0;

  void Add(std::unique_ptr<Http2Stream> stream);
  Http2Stream* Find(StreamId id) const;
  size_t stream_count() const { return streams_by_id_.size(); }

  // Returns the streams in order. They stay valid until the end of the round.
  std::vector<Http2Stream*> AllStreams() const;

  // Returns false if the Link is full or is closing.
  bool ReserveOutput();

  nghttp2_session* session() const { return session_.get(); }
  bool blocked() const { return blocked_; }
  bool aborted() const { return !abort_reason_.ok(); }
  void FlushLater();

 private:
  struct Callbacks;
  struct SessionDeleter {
    void operator()(nghttp2_session* session) const { nghttp2_session_del(session); }
  };

  void OnReceived(Bytes bytes) override;
  void OnReceivedInPlace(Bytes bytes, std::byte* /*scratch*/) override { OnReceived(bytes); }
  void OnWritable() override {
    blocked_ = false;
    FlushLater();
  }
  void OnClosed(absl::Status why) override;
  void Flush() override;

  void OnFrameReceived(const nghttp2_frame& frame);
  void OnFrameSent(const nghttp2_frame& frame);
  void Send();
  size_t CopyToLink(Bytes bytes);
  void CommitOutput();
  void OnNextRound();

  const Side side_;
  std::unique_ptr<nghttp2_session, SessionDeleter> session_;
  MessageAssembler assembler_;
  absl::flat_hash_map<StreamId, std::unique_ptr<Http2Stream>> streams_by_id_;
  std::vector<std::unique_ptr<Http2Stream>> removed_;
  List<Http2Stream> to_advance_;
  size_t header_bytes_ = 0;  // It counts the header block that is being read.

  size_t inflated_ = 0;
  List<Http2Stream> to_inflate_;
  Timer next_round_{[this] { OnNextRound(); }};

  std::span<std::byte> slot_;  // It is empty unless a slot is reserved.
  size_t slot_used_ = 0;
  bool needs_flush_ = false;
  bool blocked_ = false;
  bool ended_ = false;
  absl::Status abort_reason_;
};

}  // namespace darpc::internal
