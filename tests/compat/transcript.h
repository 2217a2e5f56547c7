// What both sides of a tcp connection sent, and a peer that plays one side of that again.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "src/transport/common/link.h"
#include "tests/support/raw_socket.h"

namespace darpc::test {

using internal::Side;

// A side's first is its preamble, and each of the others a slot.
struct TranscriptEntry {
  Side sender;
  std::string bytes;
};
using Transcript = std::vector<TranscriptEntry>;

// A file has a line for each: "client" or "server", and the bytes in hexadecimal.
Transcript LoadTranscript(const std::filesystem::path& file);
void SaveTranscript(const Transcript& transcript, const std::filesystem::path& file);

// Relays between the two until one hangs up.
Transcript RelayAndRecord(const RawSocket& client, const RawSocket& server);

// Sends the frames of `role`, and fails the test unless the peer answers with the other side's. A
// version is free to pack frames into slots and to cut them into pieces as it likes, so that is not
// compared, and the credits are counted afresh.
void Play(const Transcript& transcript, Side role, const RawSocket& peer);

}  // namespace darpc::test
