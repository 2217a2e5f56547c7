// Makes the bytes of HTTP/2 and gRPC by hand, so that a test can also make wrong ones.
#pragma once

#include <nghttp2/nghttp2.h>
#include <zlib.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace darpc::test::http2 {

using Headers = std::vector<std::pair<std::string, std::string>>;

inline std::string BigEndian(uint64_t value, int size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(value >> (8 * size));
  return bytes;
}

inline std::string Frame(int type, int flags, uint32_t stream, const std::string& payload = {}) {
  return BigEndian(payload.size(), 3) + BigEndian(type, 1) + BigEndian(flags, 1) +
         BigEndian(stream, 4) + payload;
}

inline std::string Preface() { return NGHTTP2_CLIENT_MAGIC + Frame(NGHTTP2_SETTINGS, 0, 0); }

inline std::string HpackString(const std::string& text) {
  if (text.size() < 127) return static_cast<char>(text.size()) + text;
  std::string length = "\x7f";
  size_t rest = text.size() - 127;
  for (; rest >= 128; rest /= 128) length += static_cast<char>(rest % 128 + 128);
  return length + static_cast<char>(rest) + text;
}

// The headers are literals, which are neither indexed nor compressed.
inline std::string HeadersFrame(uint32_t stream, const Headers& headers, int flags = 0) {
  std::string block;
  for (const auto& [name, value] : headers) block += '\0' + HpackString(name) + HpackString(value);
  return Frame(NGHTTP2_HEADERS, flags | NGHTTP2_FLAG_END_HEADERS, stream, block);
}

inline Headers Request(const std::string& path, const Headers& more = {}) {
  Headers headers = {{":method", "POST"},
                     {":scheme", "http"},
                     {":path", path},
                     {":authority", "test"},
                     {"content-type", "application/grpc"}};
  headers.insert(headers.end(), more.begin(), more.end());
  return headers;
}

inline std::string DataFrames(uint32_t stream, const std::string& data, bool end = true) {
  constexpr size_t kFrameSize = 16384;
  std::string frames;
  for (size_t at = 0; at == 0 || at < data.size(); at += kFrameSize) {
    const bool last = end && at + kFrameSize >= data.size();
    frames += Frame(NGHTTP2_DATA, last ? NGHTTP2_FLAG_END_STREAM : 0, stream,
                    data.substr(at, kFrameSize));
  }
  return frames;
}

inline std::string ResetFrame(uint32_t stream, uint32_t error = NGHTTP2_CANCEL) {
  return Frame(NGHTTP2_RST_STREAM, 0, stream, BigEndian(error, 4));
}

inline std::string Prefixed(const std::string& message, bool compressed = false) {
  return BigEndian(compressed ? 1 : 0, 1) + BigEndian(message.size(), 4) + message;
}

inline std::string Gzip(std::string text) {
  z_stream stream = {};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string compressed(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(compressed.data());
  stream.avail_out = compressed.size();
  deflate(&stream, Z_FINISH);
  compressed.resize(stream.total_out);
  deflateEnd(&stream);
  return compressed;
}

}  // namespace darpc::test::http2
