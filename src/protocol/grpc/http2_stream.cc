#include "src/protocol/grpc/http2_stream.h"

#include <algorithm>

#include "src/base/errors.h"
#include "src/protocol/grpc/gzip.h"
#include "src/protocol/grpc/http2_endpoint.h"
#include "src/protocol/message.h"

namespace darpc::internal {
namespace {

// The sender of a single large message may have this much of it under way.
constexpr size_t kWidestMessageWindow = size_t{8} << 20;

constexpr size_t kInflateStep = size_t{32} << 10;

// No gzip member grows by a larger factor.
constexpr size_t kMostGzipGrowth = 1032;

Bytes TakeFront(Bytes& bytes, size_t most) {
  const Bytes front = bytes.first(std::min(most, bytes.size()));
  bytes = bytes.subspan(front.size());
  return front;
}

}  // namespace

Http2Stream::Http2Stream(Http2Endpoint& endpoint, StreamId id) : endpoint_(endpoint), id_(id) {}

Http2Stream::~Http2Stream() {
  if (stream_ != nullptr) stream_->Detach();
}

void Http2Stream::AttachStream(std::shared_ptr<Stream> stream, Stream::OnFailure on_failure) {
  stream_ = std::move(stream);
  stream_->Attach(*this, endpoint_, std::move(on_failure));
}

void Http2Stream::OnStreamReady() { endpoint_.AdvanceLater(*this); }

void Http2Stream::Advance() {
  if (stream_ != nullptr) stream_->TakeWindow();
  ReadWaitingBytes();
  if (stream_ == nullptr || has_output() || writes_ended_) return;
  TakeFromStream();
  if (has_output() || writes_ended_) OnOutput();
}

void Http2Stream::Stop() {
  Unlink();
  StopReading();
  if (stream_ != nullptr) std::exchange(stream_, nullptr)->Detach();
  writing_ = Writing::kNothing;
}

// Reading.

void Http2Stream::SetPeerEncoding(std::string_view encoding) {
  peer_uses_gzip_ = encoding == "gzip";
  peer_encoding_unknown_ = !peer_uses_gzip_ && encoding != "identity";
}

void Http2Stream::OnData(Bytes data) {
  if (unread_.empty()) data = data.subspan(Read(data));
  if (data.empty()) return;
  if (const auto& account = endpoint_.account(); account != nullptr) {
    if (const absl::Status room = account->CheckRoom(data.size()); !room.ok())
      return FailReading(room);
  }
  if (unread_.empty()) unread_charge_ = {endpoint_.account(), 0};
  unread_.insert(unread_.end(), data.begin(), data.end());
  unread_charge_.Resize(unread_.size());
}

void Http2Stream::OnEndOfData() {
  data_ended_ = true;
  ReadWaitingBytes();
}

void Http2Stream::Proceed() {
  awaits_memory_ = false;
  endpoint_.WidenWindow(id_, std::min(message_size_, kWidestMessageWindow));
  endpoint_.AdvanceLater(*this);
}

void Http2Stream::ReadWaitingBytes() {
  const auto taken = static_cast<ptrdiff_t>(Read(unread_));
  unread_.erase(unread_.begin(), unread_.begin() + taken);
  if (unread_.empty()) unread_ = std::vector<std::byte>();
  unread_charge_.Resize(unread_.size());
  if (!reading_ || !data_ended_ || !unread_.empty() || inflater_ != nullptr) return;
  const bool cut_short = missing_ > 0 || input_prefix_size_ > 0;
  StopReading();
  OnEndOfMessages(cut_short);
}

// Returns how many bytes it has taken. Once the reading has stopped, it discards them all.
size_t Http2Stream::Read(Bytes input) {
  Bytes rest = input;
  while (reading_ && !awaits_memory_ && ReadSome(rest)) {
  }
  const size_t taken = reading_ ? input.size() - rest.size() : input.size();
  if (taken > 0 && !data_ended_) endpoint_.ReturnWindow(id_, taken);
  return taken;
}

// Returns false if it has to wait.
bool Http2Stream::ReadSome(Bytes& input) {
  if (inflater_ != nullptr) return Inflate();
  if (input.empty()) return false;
  if (missing_ > 0) {
    const Bytes piece = TakeFront(input, missing_);
    missing_ -= piece.size();
    endpoint_.assembler().OnPiece(TicketOf(id_), piece).IgnoreError();
    return true;
  }
  if (input_prefix_size_ == 0 && reads_stream() && !stream_->has_room() && !reads_regardless_) {
    return false;
  }
  const Bytes part = TakeFront(input, input_prefix_.size() - input_prefix_size_);
  std::ranges::copy(part, input_prefix_.begin() + input_prefix_size_);
  input_prefix_size_ = (input_prefix_size_ + part.size()) % input_prefix_.size();
  if (input_prefix_size_ == 0) BeginMessage(input);
  return true;
}

void Http2Stream::BeginMessage(Bytes& input) {
  size_t size = 0;
  for (const std::byte each : std::span(input_prefix_).subspan(1)) {
    size = size << 8 | std::to_integer<size_t>(each);
  }
  if (size > endpoint_.max_message_size()) {
    return FailReading(TooLarge("the message", size, endpoint_.max_message_size()));
  }
  const bool compressed = input_prefix_[0] != std::byte{0};
  if (compressed && peer_encoding_unknown_) {
    return FailReading(absl::UnimplementedError("the only compression that darpc reads is gzip"));
  }
  if (compressed && (input_prefix_[0] != std::byte{1} || !peer_uses_gzip_)) {
    return FailReading(ProtocolError("a message's compressed flag is wrong"));
  }
  if (size == 0 || (!compressed && size <= std::min(input.size(), kLargestSmallGrpcMessage))) {
    const Bytes message = TakeFront(input, size);
    return reads_stream() ? stream_->Deliver(message) : OnMessage(message);
  }
  missing_ = size;
  ExpectMessage(size, [this, compressed](absl::StatusOr<AccountedMessage> message) {
    compressed&& message.ok() ? BeginInflating(*std::move(message)) : Deliver(std::move(message));
  });
}

void Http2Stream::ExpectMessage(size_t size, MessageAssembler::Done done) {
  using Kind = MessageAssembler::Kind;
  const Kind kind = size <= kLargestSmallGrpcMessage ? Kind::kSmall
                    : reads_stream()                 ? Kind::kStreamed
                                                     : Kind::kOfCall;
  endpoint_.assembler().Expect(TicketOf(id_), size, kind, std::move(done)).IgnoreError();
  if (reads_stream()) return endpoint_.WidenWindow(id_, kStreamWindow);
  message_size_ = size;
  awaits_memory_ = true;  // `Proceed` may come before the next line returns.
  if (!MustWaitForMemory(size)) Proceed();
}

void Http2Stream::BeginInflating(AccountedMessage compressed) {
  compressed_ = std::move(compressed);
  compressed_.share = {};  // The inflated message counts in the quota instead.
  const Bytes bytes = compressed_.message.bytes();
  inflater_ = std::make_unique<Inflater>(bytes);
  const size_t size = inflater_->size();
  if (size / kMostGzipGrowth > bytes.size()) {
    return FailReading(ProtocolError("a compressed message is not valid gzip"));
  }
  if (size > endpoint_.max_message_size()) {
    return FailReading(TooLarge("the inflated message", size, endpoint_.max_message_size()));
  }
  if (size == 0) return;
  ExpectMessage(size,
                [this](absl::StatusOr<AccountedMessage> message) { Deliver(std::move(message)); });
}

bool Http2Stream::Inflate() {
  if (!endpoint_.MayInflate(*this, std::min(inflater_->size(), kInflateStep))) return false;
  std::array<std::byte, kInflateStep> room;
  const absl::StatusOr<Bytes> piece = inflater_->Next(room);
  if (!piece.ok()) {
    FailReading(piece.status());
    return false;
  }
  if (inflater_->done()) {
    inflater_.reset();
    compressed_ = {};
  }
  if (piece->empty()) {
    Deliver(AccountedMessage());
  } else {
    endpoint_.assembler().OnPiece(TicketOf(id_), *piece).IgnoreError();
  }
  return true;
}

void Http2Stream::Deliver(absl::StatusOr<AccountedMessage> message) {
  if (!message.ok()) return FailReading(message.status());
  reads_stream() ? stream_->Deliver(std::move(message)) : OnLargeMessage(*std::move(message));
}

void Http2Stream::FailReading(const absl::Status& why) {
  if (!reading_) return;
  StopReading();
  OnReadError(why);
}

void Http2Stream::StopReading() {
  if (!std::exchange(reading_, false)) return;
  if (endpoint_.assembler().size() > 0)
    endpoint_.assembler().Drop(TicketOf(id_), absl::CancelledError());
  inflater_.reset();
  compressed_ = {};
}

// Writing.

void Http2Stream::Write(Bytes bytes, AccountedMessage owner) {
  writing_ = Writing::kUnprefixed;
  unsent_[1] = bytes;
  output_ = std::move(owner);
}

void Http2Stream::TakeFromStream() {
  Stream::Output output = stream_->TakeOutput();
  writes_ended_ = output.half_close;
  if (!output.message.has_value()) return;
  output_cost_ = Stream::CostOf(output.message->message);
  const Bytes bytes = output.message->message.bytes();
  Write(bytes, *std::move(output.message));
}

void Http2Stream::OnOutput() { endpoint_.ResumeData(id_); }

void Http2Stream::WritePrefix() {
  std::optional<MessageBuffer> compressed = compresses_ ? TryGzip(unsent_[1]) : std::nullopt;
  output_prefix_[0] = compressed.has_value() ? std::byte{1} : std::byte{0};
  if (compressed.has_value()) {
    output_.message = *std::move(compressed);
    unsent_[1] = output_.message.bytes();
  }
  for (size_t i = 1; i < output_prefix_.size(); ++i) {
    output_prefix_[i] = static_cast<std::byte>(unsent_[1].size() >> (32 - 8 * i));
  }
  unsent_[0] = output_prefix_;
  writing_ = Writing::kMessage;
}

ssize_t Http2Stream::Produce(std::span<std::byte> room, uint32_t& flags) {
  size_t size = 0;
  while (has_output() && size < room.size()) {
    if (writing_ == Writing::kUnprefixed) WritePrefix();
    for (Bytes& rest : unsent_) {
      const Bytes part = TakeFront(rest, room.size() - size);
      std::ranges::copy(part, room.subspan(size).begin());
      size += part.size();
    }
    if (!unsent_[0].empty() || !unsent_[1].empty()) break;
    writing_ = Writing::kNothing;
    output_ = {};
    if (output_cost_ > 0) stream_->OnWindow(std::exchange(output_cost_, 0)).IgnoreError();
    if (stream_ != nullptr && !writes_ended_) TakeFromStream();
  }
  if (!has_output() && writes_ended_) {
    flags |= NGHTTP2_DATA_FLAG_EOF;
    if (OnAllWritten()) flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
  } else if (size == 0) {
    return NGHTTP2_ERR_DEFERRED;
  }
  return static_cast<ssize_t>(size);
}

}  // namespace darpc::internal
