#pragma once

#include <map>
#include <memory>
#include <string>

#include "tests/support/http2_frames.h"
#include "tests/support/raw_socket.h"

namespace darpc::test {

// One side of an HTTP/2 connection, whose frames the test writes and reads itself.
class RawHttp2 {
 public:
  struct Received {
    int type = -1;  // It stays negative if the connection ends first.
    int flags = 0;
    uint32_t stream = 0;
    std::string payload;
    std::map<std::string, std::string> headers;
  };

  // Everything that arrived on one stream. A reset adds the header "reset", with its error's name.
  struct Answer {
    std::map<std::string, std::string> headers;
    std::string data;
  };

  explicit RawHttp2(RawSocket socket) : socket_(std::move(socket)) {
    nghttp2_hd_inflater* inflater = nullptr;
    nghttp2_hd_inflate_new(&inflater);
    inflater_.reset(inflater, nghttp2_hd_inflate_del);
  }

  static RawHttp2 ClientOf(int port) {
    RawHttp2 client(RawSocket::To(port));
    EXPECT_TRUE(client.Write(http2::Preface()));
    return client;
  }

  bool Write(const std::string& bytes) const { return socket_.Write(bytes); }
  const RawSocket& socket() const { return socket_; }

  Received Next() {
    const std::string head = socket_.Read(9);
    if (head.size() < 9) return {};
    Received frame = {static_cast<uint8_t>(head[3]),
                      static_cast<uint8_t>(head[4]),
                      Number(head.substr(5)),
                      socket_.Read(Number(head.substr(0, 3))),
                      {}};
    if (frame.type == NGHTTP2_HEADERS) Inflate(frame);
    return frame;
  }

  Received NextOfType(int type) {
    for (;;) {
      if (Received frame = Next(); frame.type == type || frame.type < 0) return frame;
    }
  }

  Answer AnswerOn(uint32_t stream) {
    Answer answer;
    for (Received frame = Next(); frame.type >= 0; frame = Next()) {
      if (frame.stream != stream || frame.type == NGHTTP2_WINDOW_UPDATE) continue;
      answer.headers.merge(frame.headers);
      if (frame.type == NGHTTP2_DATA) answer.data += frame.payload;
      if (frame.type == NGHTTP2_RST_STREAM)
        answer.headers["reset"] = nghttp2_http2_strerror(Number(frame.payload));
      if (frame.type == NGHTTP2_RST_STREAM || (frame.flags & NGHTTP2_FLAG_END_STREAM) != 0) break;
    }
    return answer;
  }

  static uint32_t Number(const std::string& big_endian) {
    uint32_t number = 0;
    for (const char byte : big_endian) number = number << 8 | static_cast<uint8_t>(byte);
    return number;
  }

 private:
  void Inflate(Received& frame) {
    std::string_view block = frame.payload;
    for (int flags = 0; (flags & NGHTTP2_HD_INFLATE_FINAL) == 0;) {
      nghttp2_nv header = {};
      const ssize_t used =
          nghttp2_hd_inflate_hd2(inflater_.get(), &header, &flags,
                                 reinterpret_cast<const uint8_t*>(block.data()), block.size(), 1);
      ASSERT_GE(used, 0);
      block.remove_prefix(used);
      if ((flags & NGHTTP2_HD_INFLATE_EMIT) == 0) continue;
      frame.headers[{header.name, header.name + header.namelen}] = {header.value,
                                                                    header.value + header.valuelen};
    }
    nghttp2_hd_inflate_end_headers(inflater_.get());
  }

  RawSocket socket_;
  std::shared_ptr<nghttp2_hd_inflater> inflater_;
};

}  // namespace darpc::test
