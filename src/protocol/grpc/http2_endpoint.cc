#include "src/protocol/grpc/http2_endpoint.h"

#include <algorithm>
#include <array>
#include <new>

#include "src/base/errors.h"

namespace darpc::internal {
namespace {

// HTTP/2 adds 32 bytes for each header. This has room for any metadata within darpc's own limit.
constexpr size_t kMaxHeaderListSize = size_t{64} << 10;
constexpr size_t kOverheadOfHeader = 32;

// Only a peer that keeps sending and never reads can make this many frames wait.
constexpr size_t kMaxQueuedFrames = 200'000;

constexpr size_t kInflatedPerRound = size_t{256} << 10;

std::string_view TextOf(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace

// The functions that nghttp2 calls. No exception may pass through its frames.
struct Http2Endpoint::Callbacks {
  template <typename Code>
  static auto Guard(void* endpoint, Code code) {
    Http2Endpoint& self = *static_cast<Http2Endpoint*>(endpoint);
    using Result = decltype(code(self));
    try {
      return code(self);
    } catch (const std::bad_alloc&) {
      self.Abort(OutOfMemory("handling HTTP/2"));
      return Result{NGHTTP2_ERR_CALLBACK_FAILURE};
    }
  }

  static int OnBeginHeaders(nghttp2_session*, const nghttp2_frame* frame, void* endpoint) {
    return Guard(endpoint, [&](Http2Endpoint& self) {
      self.header_bytes_ = 0;
      if (frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        self.OnNewStream(StreamId{frame->hd.stream_id});
      return 0;
    });
  }

  static int OnHeader(nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name,
                      size_t name_size, const uint8_t* value, size_t value_size, uint8_t /*flags*/,
                      void* endpoint) {
    return Guard(endpoint, [&](Http2Endpoint& self) -> int {
      const StreamId id{frame->hd.stream_id};
      self.header_bytes_ += name_size + value_size + kOverheadOfHeader;
      if (self.header_bytes_ > kMaxHeaderListSize) {
        self.Reset(id, NGHTTP2_ENHANCE_YOUR_CALM);
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
      }
      if (Http2Stream* stream = self.Find(id)) {
        stream->OnHeader(TextOf(name, name_size), TextOf(value, value_size));
      }
      return 0;
    });
  }

  static int OnData(nghttp2_session* session, uint8_t /*flags*/, int32_t id, const uint8_t* data,
                    size_t size, void* endpoint) {
    return Guard(endpoint, [&](Http2Endpoint& self) {
      nghttp2_session_consume_connection(session, size);
      if (Http2Stream* stream = self.Find(StreamId{id}))
        stream->OnData(AsBytes(TextOf(data, size)));
      return 0;
    });
  }

  template <void (Http2Endpoint::*kHandler)(const nghttp2_frame&)>
  static int OnFrame(nghttp2_session*, const nghttp2_frame* frame, void* endpoint) {
    return Guard(endpoint, [&](Http2Endpoint& self) {
      (self.*kHandler)(*frame);
      return 0;
    });
  }

  static int OnStreamClose(nghttp2_session*, int32_t id, uint32_t error_code, void* endpoint) {
    return Guard(endpoint, [&](Http2Endpoint& self) {
      if (Http2Stream* stream = self.Find(StreamId{id})) stream->OnClosed(error_code);
      return 0;
    });
  }

  static ssize_t Produce(nghttp2_session*, int32_t id, uint8_t* room, size_t size, uint32_t* flags,
                         nghttp2_data_source*, void* endpoint) {
    return Guard(endpoint, [&](Http2Endpoint& self) -> ssize_t {
      Http2Stream* const stream = self.Find(StreamId{id});
      if (stream == nullptr) return NGHTTP2_ERR_DEFERRED;  // Its reset is on the way.
      return stream->Produce(std::as_writable_bytes(std::span(room, size)), *flags);
    });
  }

  static ssize_t Send(nghttp2_session*, const uint8_t* data, size_t size, int /*flags*/,
                      void* endpoint) {
    return Guard(endpoint, [&](Http2Endpoint& self) -> ssize_t {
      const size_t copied = self.CopyToLink(AsBytes(TextOf(data, size)));
      if (copied == 0) return NGHTTP2_ERR_WOULDBLOCK;
      return static_cast<ssize_t>(copied);
    });
  }

  // Returns null if there is no memory.
  static nghttp2_session* NewSession(Http2Endpoint& endpoint) {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_option* options = nullptr;
    nghttp2_session* session = nullptr;
    if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0) {
      nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, OnBeginHeaders);
      nghttp2_session_callbacks_set_on_header_callback(callbacks, OnHeader);
      nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, OnData);
      nghttp2_session_callbacks_set_on_frame_recv_callback(
          callbacks, OnFrame<&Http2Endpoint::OnFrameReceived>);
      nghttp2_session_callbacks_set_on_frame_send_callback(callbacks,
                                                           OnFrame<&Http2Endpoint::OnFrameSent>);
      nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, OnStreamClose);
      nghttp2_session_callbacks_set_send_callback(callbacks, Send);
      nghttp2_option_set_no_auto_window_update(options, 1);
      nghttp2_option_set_no_closed_streams(options, 1);
      nghttp2_option_set_stream_reset_rate_limit(options, UINT32_MAX, UINT32_MAX);
      // gRPC allows a status message to end in a space.
      nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
      const auto create = endpoint.side_ == Side::kServer ? nghttp2_session_server_new2
                                                          : nghttp2_session_client_new2;
      if (create(&session, callbacks, &endpoint, options) != 0) session = nullptr;
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    return session;
  }
};

Http2Endpoint::Http2Endpoint(Loop& loop, std::unique_ptr<Link> link, Side side,
                             const Limits& limits)
    : EndpointBase(loop, std::move(link), limits), side_(side), assembler_(*this, limits.quota) {}

Http2Endpoint::~Http2Endpoint() = default;

absl::Status Http2Endpoint::StartSession(nghttp2_settings_entry extra, size_t window) {
  session_.reset(Callbacks::NewSession(*this));
  if (session_ == nullptr) return OutOfMemory("starting HTTP/2");
  DARPC_RETURN_IF_ERROR(StartLink());
  const std::array<nghttp2_settings_entry, 2> settings = {
      extra, {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, kMaxHeaderListSize}};
  nghttp2_submit_settings(Submit(), NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(
      Submit(), NGHTTP2_FLAG_NONE, 0,
      static_cast<int32_t>(std::max<size_t>(window, NGHTTP2_INITIAL_CONNECTION_WINDOW_SIZE)));
  return absl::OkStatus();
}

// Streams.

void Http2Endpoint::Add(std::unique_ptr<Http2Stream> stream) {
  const StreamId id = stream->id();
  streams_by_id_.emplace(id, std::move(stream));
}

Http2Stream* Http2Endpoint::Find(StreamId id) const {
  const auto found = streams_by_id_.find(id);
  return found != streams_by_id_.end() ? found->second.get() : nullptr;
}

std::vector<Http2Stream*> Http2Endpoint::AllStreams() const {
  std::vector<Http2Stream*> all;
  all.reserve(streams_by_id_.size());
  for (const auto& [id, stream] : streams_by_id_) all.push_back(stream.get());
  std::ranges::sort(all, {}, &Http2Stream::id);
  return all;
}

void Http2Endpoint::Remove(Http2Stream& stream) {
  stream.Stop();
  removed_.push_back(std::move(streams_by_id_.extract(stream.id()).mapped()));
  FlushLater();
}

const nghttp2_data_provider* Http2Endpoint::DataSource() {
  static constexpr nghttp2_data_provider kSource = {.source = {},
                                                    .read_callback = Callbacks::Produce};
  return &kSource;
}

void Http2Endpoint::ResumeData(StreamId id) {
  nghttp2_session_resume_data(Submit(), static_cast<int32_t>(id));
}

void Http2Endpoint::Reset(StreamId id, nghttp2_error_code error) {
  nghttp2_submit_rst_stream(Submit(), NGHTTP2_FLAG_NONE, static_cast<int32_t>(id), error);
}

void Http2Endpoint::ReturnWindow(StreamId id, size_t bytes) {
  nghttp2_session_consume_stream(Submit(), static_cast<int32_t>(id), bytes);
}

void Http2Endpoint::WidenWindow(StreamId id, size_t bytes) {
  const auto number = static_cast<int32_t>(id);
  const int32_t now = nghttp2_session_get_stream_effective_local_window_size(session(), number);
  if (std::cmp_less_equal(bytes, now)) return;
  nghttp2_session_set_local_window_size(Submit(), NGHTTP2_FLAG_NONE, number,
                                        static_cast<int32_t>(bytes));
}

void Http2Endpoint::AdvanceLater(Http2Stream& stream) {
  stream.Unlink();
  to_advance_.PushBack(stream);
  FlushLater();
}

bool Http2Endpoint::MayInflate(Http2Stream& stream, size_t bytes) {
  if (side_ == Side::kClient) return true;
  if (!next_round_.is_set()) loop().SetTimer(next_round_, loop().recent_time());
  if (inflated_ < kInflatedPerRound) {
    inflated_ += bytes;
    return true;
  }
  if (!stream.linked()) to_inflate_.PushBack(stream);
  return false;
}

void Http2Endpoint::OnNextRound() {
  inflated_ = 0;
  while (!to_inflate_.empty()) AdvanceLater(to_inflate_.front());
}

// Receiving.

void Http2Endpoint::OnReceived(Bytes bytes) {
  if (aborted()) return;
  ++traffic_.slots_received;
  const ssize_t outcome = nghttp2_session_mem_recv(
      Submit(), reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  if (outcome < 0) {
    Abort(ProtocolError(nghttp2_strerror(static_cast<int>(outcome))));
  } else if (nghttp2_session_get_outbound_queue_size(session()) > kMaxQueuedFrames) {
    Abort(absl::ResourceExhaustedError("the peer does not read what is sent to it"));
  }
}

void Http2Endpoint::OnFrameReceived(const nghttp2_frame& frame) {
  const uint8_t type = frame.hd.type;
  if (type == NGHTTP2_SETTINGS) return OnSettings();
  if (type == NGHTTP2_PING && (frame.hd.flags & NGHTTP2_FLAG_ACK) != 0) return OnPingAnswered();
  if (type == NGHTTP2_RST_STREAM) return OnReset();
  if (type == NGHTTP2_GOAWAY) {
    return OnGoAway(StreamId{frame.goaway.last_stream_id}, frame.goaway.error_code,
                    TextOf(frame.goaway.opaque_data, frame.goaway.opaque_data_len));
  }
  if (type != NGHTTP2_HEADERS && type != NGHTTP2_DATA) return;
  Http2Stream* const stream = Find(StreamId{frame.hd.stream_id});
  if (stream == nullptr) return;
  if (type == NGHTTP2_HEADERS) stream->OnHeadersEnd();
  if ((frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0) stream->OnEndOfData();
}

// Sending.

nghttp2_session* Http2Endpoint::Submit() {
  FlushLater();
  return session();
}

void Http2Endpoint::FlushLater() {
  needs_flush_ = true;
  if (!ended_) loop().FlushLater(*this);
}

void Http2Endpoint::Flush() {
  try {
    while (std::exchange(needs_flush_, false)) {
      while (!to_advance_.empty()) to_advance_.PopFront().Advance();
      Send();
      OnSent();
    }
  } catch (const std::bad_alloc&) {
    Abort(OutOfMemory("sending"));
  }
  CommitOutput();
  removed_.clear();
  if (aborted()) link().Close(abort_reason_);
}

void Http2Endpoint::Send() {
  const int error = nghttp2_session_send(session());
  if (error != 0) Abort(ProtocolError(nghttp2_strerror(error)));
}

void Http2Endpoint::OnFrameSent(const nghttp2_frame& frame) {
  // nghttp2 has found a fault in what the peer sent.
  if (frame.hd.type == NGHTTP2_GOAWAY && frame.goaway.error_code != NGHTTP2_NO_ERROR) {
    return Abort(ProtocolError(
        Cat("the peer does not keep to HTTP/2: ", nghttp2_http2_strerror(frame.goaway.error_code),
            " ", TextOf(frame.goaway.opaque_data, frame.goaway.opaque_data_len))));
  }
  // A server that has answered tells a client that is still writing to stop.
  const bool answer = frame.hd.type == NGHTTP2_HEADERS && side_ == Side::kServer &&
                      (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  if (answer && nghttp2_session_get_stream_remote_close(session(), frame.hd.stream_id) == 0) {
    Reset(StreamId{frame.hd.stream_id}, NGHTTP2_NO_ERROR);
  }
}

bool Http2Endpoint::ReserveOutput() {
  if (slot_used_ == slot_.size()) {
    CommitOutput();
    slot_ = link().Reserve();
  }
  blocked_ = slot_.empty();
  return !blocked_;
}

// Returns zero if the Link is full.
size_t Http2Endpoint::CopyToLink(Bytes bytes) {
  if (!ReserveOutput()) return 0;
  const size_t size = std::min(bytes.size(), slot_.size() - slot_used_);
  std::copy_n(bytes.begin(), size, slot_.subspan(slot_used_).begin());
  slot_used_ += size;
  return size;
}

void Http2Endpoint::CommitOutput() {
  slot_ = {};
  if (slot_used_ == 0) return;
  link().Commit(std::exchange(slot_used_, 0));
  ++traffic_.slots_sent;
  ++traffic_.doorbells;
  link().Flush();
}

// Ending.

void Http2Endpoint::Abort(absl::Status why) {
  if (aborted()) return;
  abort_reason_ = std::move(why);
  FlushLater();
}

void Http2Endpoint::OnClosed(absl::Status why) {
  ended_ = true;
  abort_reason_.Update(why);
  next_round_.Stop();
  Unlink();
  OnEnded(abort_reason_);
}

}  // namespace darpc::internal
