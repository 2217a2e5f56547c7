#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "src/base/list.h"
#include "src/protocol/large_messages.h"
#include "src/protocol/stream.h"

namespace darpc::internal {

class Http2Endpoint;
class Inflater;

// A larger message counts in the quotas of its connection.
inline constexpr size_t kLargestSmallGrpcMessage = 4096;

enum class StreamId : int32_t {};

// A stream's number gives the order of the calls, as a ticket's generation does.
inline Ticket TicketOf(StreamId id) { return {0, static_cast<uint64_t>(id)}; }
inline StreamId StreamIdOf(Ticket ticket) { return static_cast<StreamId>(ticket.generation()); }

// One gRPC call on an HTTP/2 stream. This class turns DATA frames into messages and back, and a
// subclass for each side handles the headers. Its Http2Endpoint owns it, and only the Loop's holder
// may call it.
//
// The peer gets its window back only for the bytes that this class has taken. It takes none while
// the call's Stream is full, or while a large request waits for memory, so the window bounds what
// the peer can make it hold.
class Http2Stream : public ListNode, private StreamTransport {
 public:
  virtual ~Http2Stream();

  StreamId id() const { return id_; }

  // The Http2Endpoint passes on nghttp2's events.
  virtual void OnHeader(std::string_view name, std::string_view value) = 0;
  virtual void OnHeadersEnd() = 0;
  void OnData(Bytes data);
  virtual void OnEndOfData();
  virtual void OnClosed(uint32_t error_code) = 0;

  // Fills `room` for a DATA frame, as nghttp2's data source does.
  ssize_t Produce(std::span<std::byte> room, uint32_t& flags);

  // Does the reading and writing that has become possible.
  void Advance();

  // Lets a message that `MustWaitForMemory` has held back go on.
  void Proceed();

  // From here on, the stream neither reads nor writes.
  void Stop();

 protected:
  Http2Stream(Http2Endpoint& endpoint, StreamId id);

  // These receive the one message of a side that does not stream.
  virtual void OnMessage(Bytes message) = 0;
  virtual void OnLargeMessage(AccountedMessage message) = 0;
  virtual bool MustWaitForMemory(size_t /*size*/) { return false; }

  // One of these ends the reading. `cut_short` says that the last message is incomplete.
  virtual void OnEndOfMessages(bool cut_short) = 0;
  virtual void OnReadError(const absl::Status& why) = 0;

  // There is a message to send, or the writes have ended.
  virtual void OnOutput();

  // Everything has been written. It returns true if it has submitted trailers.
  virtual bool OnAllWritten() = 0;

  void AttachStream(std::shared_ptr<Stream> stream, Stream::OnFailure on_failure = {});
  Stream* stream() const { return stream_.get(); }

  // Takes the value of grpc-encoding.
  void SetPeerEncoding(std::string_view encoding);
  void StopReading();

  // Has the next reads ignore that the Stream is full.
  void ReadRegardless() { reads_regardless_ = true; }

  // Queues a message. `bytes` lie in `owner`, or stay valid until `Stop`.
  void Write(Bytes bytes, AccountedMessage owner = {});
  void EndWrites() { writes_ended_ = true; }
  bool has_output() const { return writing_ != Writing::kNothing; }

  Http2Endpoint& endpoint_;
  StreamId id_;
  bool peer_uses_gzip_ = false;
  bool compresses_ = false;

 private:
  enum class Writing { kNothing, kUnprefixed, kMessage };

  // Each message follows a flag that says whether it is compressed, and its big-endian size.
  using Prefix = std::array<std::byte, 5>;

  void OnStreamReady() override;

  // Reading.
  void ReadWaitingBytes();
  size_t Read(Bytes input);
  bool ReadSome(Bytes& input);
  void BeginMessage(Bytes& input);
  void ExpectMessage(size_t size, MessageAssembler::Done done);
  void BeginInflating(AccountedMessage compressed);
  bool Inflate();
  void Deliver(absl::StatusOr<AccountedMessage> message);
  void FailReading(const absl::Status& why);
  bool reads_stream() const { return stream_ != nullptr && stream_->peer_streams(); }

  // Writing.
  void TakeFromStream();
  void WritePrefix();

  std::shared_ptr<Stream> stream_;

  std::vector<std::byte> unread_;
  MemoryCharge unread_charge_;
  Prefix input_prefix_ = {};
  size_t input_prefix_size_ = 0;
  size_t message_size_ = 0;
  size_t missing_ = 0;  // This many bytes of the current message have yet to be read.
  AccountedMessage compressed_;
  std::unique_ptr<Inflater> inflater_;
  bool peer_encoding_unknown_ = false;
  bool awaits_memory_ = false;
  bool data_ended_ = false;
  bool reads_regardless_ = false;
  bool reading_ = true;

  Writing writing_ = Writing::kNothing;
  AccountedMessage output_;
  Prefix output_prefix_ = {};
  std::array<Bytes, 2> unsent_ = {};  // These are the rest of the prefix, and of the message.
  size_t output_cost_ = 0;            // The message takes this much of its Stream's window.
  bool writes_ended_ = false;
};

}  // namespace darpc::internal
