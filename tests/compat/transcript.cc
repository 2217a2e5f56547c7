#include "tests/compat/transcript.h"

#include <fstream>
#include <span>

#include "absl/strings/escaping.h"
#include "src/transport/common/preamble.h"

namespace darpc::test {
namespace {

using internal::FrameType;
using internal::harness::OwnedFrame;
using internal::harness::OwnedSlot;

std::string Hex(const std::string& bytes) { return absl::BytesToHexString(bytes); }

std::string ReadPreamble(const RawSocket& socket) {
  std::string preamble;
  while (const size_t missing = internal::MissingFromPreamble(internal::AsBytes(preamble))) {
    const std::string more = socket.Read(missing);
    if (more.empty()) break;
    preamble += more;
  }
  return preamble;
}

bool IsAboutAnOffer(const OwnedFrame& frame) {
  return frame.type >= FrameType::kOffer && frame.type <= FrameType::kDone;
}

// Returns the frame without what differs between runs: clocks, offer numbers and piece boundaries.
std::string Normalized(OwnedFrame frame) {
  constexpr uint8_t kHasDeadline = 4;
  const auto blank = [&](size_t offset, size_t size) {
    frame.payload.replace(offset, size, size, 0);
  };
  switch (frame.type) {
    case FrameType::kPing:
    case FrameType::kPong:
    case FrameType::kTrim:
      return "";
    case FrameType::kPiece:
    case FrameType::kData:
      return Hex(frame.payload);
    case FrameType::kHello:
      blank(0, 12);  // A later client offers more features, and the clock differs.
      break;
    case FrameType::kRequest:
      if ((frame.flags & kHasDeadline) != 0) blank(8, 16);
      break;
    case FrameType::kAttachments:
      blank(0, 8);
      break;
    default:
      if (IsAboutAnOffer(frame)) frame.ticket = {};
  }
  return internal::Cat("\ntype ", static_cast<int>(frame.type), " flags ", frame.flags, " ticket ",
                       frame.ticket.bits(), " ", Hex(frame.payload));
}

class Player {
 public:
  explicit Player(const RawSocket& peer) : peer_(peer) {}

  void Send(OwnedSlot slot) {
    while (credits_ <= (owed_ > 0 ? 0 : 1)) ASSERT_TRUE(Receive());
    for (OwnedFrame& frame : slot.frames) {
      if (!IsAboutAnOffer(frame)) continue;
      frame.ticket = internal::Ticket(frame.ticket.bits() - recorded_offer_ + live_offer_);
    }
    Write(std::move(slot));
  }

  void Expect(const OwnedSlot& slot) {
    for (const OwnedFrame& frame : slot.frames) {
      if (frame.type == FrameType::kOffer) recorded_offer_ = frame.ticket.bits();
      expected_ += Normalized(frame);
    }
    while (received_.size() < expected_.size()) {
      if (owed_ > 0 && peers_credits_ <= 1 && credits_ > 0) Write({});
      ASSERT_TRUE(Receive()) << "it hung up after" << received_;
    }
    ASSERT_EQ(received_.substr(0, expected_.size()), expected_);
  }

 private:
  void Write(OwnedSlot slot) {
    slot.credits = std::exchange(owed_, 0);
    peers_credits_ += slot.credits;
    --credits_;
    EXPECT_TRUE(peer_.WriteRecord(internal::harness::Encode(slot)));
  }

  bool Receive() {
    const std::optional<OwnedSlot> slot = internal::harness::Decode(peer_.ReadRecord());
    if (!slot.has_value()) return false;
    credits_ += slot->credits;
    --peers_credits_;
    ++owed_;
    for (const OwnedFrame& frame : slot->frames) {
      if (frame.type == FrameType::kOffer) live_offer_ = frame.ticket.bits();
      received_ += Normalized(frame);
    }
    return true;
  }

  const RawSocket& peer_;
  int credits_ = internal::kMinReceiveSlots;
  int peers_credits_ = internal::kMinReceiveSlots;
  uint16_t owed_ = 0;
  // These number the peer's latest offer in the recording and in this run.
  uint64_t recorded_offer_ = 0;
  uint64_t live_offer_ = 0;
  std::string expected_;
  std::string received_;
};

}  // namespace

Transcript LoadTranscript(const std::filesystem::path& file) {
  Transcript transcript;
  std::ifstream lines(file);
  for (std::string sender, hex; lines >> sender >> hex;) {
    std::string bytes;
    for (size_t i = 0; i < hex.size(); i += 2) {
      bytes += static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16));
    }
    transcript.push_back({sender == "client" ? Side::kClient : Side::kServer, bytes});
  }
  return transcript;
}

void SaveTranscript(const Transcript& transcript, const std::filesystem::path& file) {
  std::ofstream lines(file);
  for (const auto& [sender, bytes] : transcript) {
    lines << (sender == Side::kClient ? "client " : "server ") << Hex(bytes) << '\n';
  }
}

Transcript RelayAndRecord(const RawSocket& client, const RawSocket& server) {
  Transcript transcript;
  server.Write(transcript.emplace_back(TranscriptEntry{Side::kClient, ReadPreamble(client)}).bytes);
  client.Write(transcript.emplace_back(TranscriptEntry{Side::kServer, ReadPreamble(server)}).bytes);
  for (;;) {
    std::array<pollfd, 2> ends = {{{client.fd(), POLLIN, 0}, {server.fd(), POLLIN, 0}}};
    poll(ends.data(), ends.size(), -1);
    const bool from_client = ends[0].revents != 0;
    const std::string slot = (from_client ? client : server).ReadRecord();
    if (slot.empty() || !(from_client ? server : client).WriteRecord(slot)) return transcript;
    transcript.push_back({from_client ? Side::kClient : Side::kServer, slot});
  }
}

void Play(const Transcript& transcript, Side role, const RawSocket& peer) {
  ASSERT_GT(transcript.size(), 2);
  for (const auto& [sender, preamble] : std::span(transcript).first(2)) {
    if (sender == role) {
      ASSERT_TRUE(peer.Write(preamble));
    } else {
      ASSERT_TRUE(IsOk(internal::DecodePreamble(internal::AsBytes(ReadPreamble(peer)))));
    }
  }
  Player player(peer);
  for (const auto& [sender, bytes] : std::span(transcript).subspan(2)) {
    const OwnedSlot slot = internal::harness::Decode(bytes).value();
    if (slot.frames.empty()) continue;
    ASSERT_NO_FATAL_FAILURE(sender == role ? player.Send(slot) : player.Expect(slot));
  }
}

}  // namespace darpc::test
