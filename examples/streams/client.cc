// Usage: streams-client ADDRESS [ENTRY...]
//
// Appends the entries to the journal, and then prints all of it.

#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "journal.darpc.h"

namespace {

absl::Status Run(const std::string& address, const std::vector<std::string>& texts) {
  const absl::StatusOr<darpc::Channel> channel = darpc::Channel::Connect(address);
  if (!channel.ok()) return channel.status();
  const journal::JournalRpc::Stub stub(*channel);

  auto appending = stub.Append();
  for (const std::string& text : texts) {
    journal::Entry entry;
    entry.set_text(text);
    if (!appending.Write(entry).Get().ok()) break;  // Finish tells why.
  }
  const absl::StatusOr<journal::Position> end = appending.Finish().Get();
  if (!end.ok()) return end.status();
  std::cout << end->index() << " entries\n";

  auto replay = stub.Replay(journal::Position());
  for (;;) {
    const absl::StatusOr<std::optional<journal::Entry>> entry = replay.Read().Get();
    if (!entry.ok() || !entry->has_value()) return replay.Finish().Get();
    std::cout << (*entry)->text() << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: streams-client ADDRESS [ENTRY...]\n";
    return 2;
  }
  const absl::Status status = Run(argv[1], {argv + 2, argv + argc});
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
