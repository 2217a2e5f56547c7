#include "src/protocol/grpc/gzip.h"

#include <algorithm>
#include <cstdint>

#include "src/base/errors.h"

namespace darpc::internal {
namespace {

constexpr int kGzipWindowBits = MAX_WBITS + 16;  // The 16 selects gzip's header and trailer.
constexpr int kDefaultMemoryLevel = 8;

// A shorter message gains little, and a longer one would hold up its Loop.
constexpr size_t kShortestCompressed = size_t{1} << 10;
constexpr size_t kLongestCompressed = size_t{1} << 20;

void SetInput(z_stream& stream, Bytes input) {
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(input.data()));
  stream.avail_in = input.size();
}

void SetOutput(z_stream& stream, std::span<std::byte> room) {
  stream.next_out = reinterpret_cast<Bytef*>(room.data());
  stream.avail_out = room.size();
}

}  // namespace

std::optional<MessageBuffer> TryGzip(Bytes message) {
  if (message.size() < kShortestCompressed || message.size() > kLongestCompressed)
    return std::nullopt;
  MessageBuffer compressed;
  z_stream stream = {};
  SetInput(stream, message);
  SetOutput(stream, {compressed.Reset(message.size()), message.size()});
  const bool shrank = deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzipWindowBits,
                                   kDefaultMemoryLevel, Z_DEFAULT_STRATEGY) == Z_OK &&
                      deflate(&stream, Z_FINISH) == Z_STREAM_END;
  deflateEnd(&stream);
  if (!shrank) return std::nullopt;
  return MessageBuffer(compressed.bytes().first(stream.total_out));
}

Inflater::Inflater(Bytes compressed) : started_(inflateInit2(&stream_, kGzipWindowBits) == Z_OK) {
  SetInput(stream_, compressed);
  uint32_t claimed = 0;
  if (ByteReader(compressed.last(std::min(compressed.size(), sizeof claimed))).Get(claimed)) {
    missing_ = size_ = claimed;
  }
}

absl::StatusOr<Bytes> Inflater::Next(std::span<std::byte> room) {
  if (!started_) return OutOfMemory("inflating a message");
  // The last step has a spare byte of room, in which a member that goes on would show.
  const bool last = missing_ < room.size();
  SetOutput(stream_, last ? room.first(missing_ + 1) : room.first(room.size() - 1));
  const size_t wanted = last ? missing_ : room.size() - 1;
  const size_t before = stream_.total_out;
  const int outcome = inflate(&stream_, Z_NO_FLUSH);
  const bool valid = last ? outcome == Z_STREAM_END && stream_.avail_in == 0 : outcome == Z_OK;
  if (!valid || stream_.total_out - before != wanted) {
    return ProtocolError("a compressed message is not valid gzip");
  }
  missing_ -= wanted;
  return room.first(wanted);
}

}  // namespace darpc::internal
