// A transcript records what both sides of a tcp connection sent, so that a test can replay it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "src/transport/common/link.h"
#include "tests/support/raw_socket.h"

namespace darpc::test {

using internal::Side;

// Each side's first entry is its preamble, and each later entry is a slot.
struct TranscriptEntry {
  Side sender;
  std::string bytes;
};
using Transcript = std::vector<TranscriptEntry>;

// A file has a line for each entry: "client" or "server", and the bytes in hexadecimal.
Transcript LoadTranscript(const std::filesystem::path& file);
void SaveTranscript(const Transcript& transcript, const std::filesystem::path& file);

// Relays between the two sockets until either side hangs up.
Transcript RelayAndRecord(const RawSocket& client, const RawSocket& server);

// Sends the frames of `role`, and fails the test unless the peer answers with the other side's. A
// version is free to pack frames into slots and to cut them into pieces as it likes, so that is not
// compared, and the credits are counted afresh.
void Play(const Transcript& transcript, Side role, const RawSocket& peer);

}  // namespace darpc::test
