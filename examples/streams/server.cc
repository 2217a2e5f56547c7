// Usage: streams-server [ADDRESS]

#include <iostream>
#include <optional>
#include <vector>

#include "journal.darpc.h"

using journal::Entry;
using journal::Position;

// The server has one core, so its coroutines share the entries without a lock.
class Journal final : public journal::JournalRpc::Service {
 public:
  absl::Status Append(darpc::Context& /*context*/, darpc::Reader<Entry>& entries,
                      Position& end) override {
    for (;;) {
      absl::StatusOr<std::optional<Entry>> entry = co_await entries.Read();
      end.set_index(entries_.size());
      if (!entry.ok() || !entry->has_value()) co_return entry.status();
      entries_.push_back(**std::move(entry));
    }
  }

  // Each Write waits for room, so a slow reader costs the server no memory.
  absl::Status Replay(darpc::Context& /*context*/, const Position& start,
                      darpc::Writer<Entry>& entries) override {
    for (size_t i = start.index(); i < entries_.size(); ++i) {
      if (absl::Status sent = co_await entries.Write(entries_[i]); !sent.ok()) co_return sent;
    }
    co_return absl::OkStatus();
  }

 private:
  std::vector<Entry> entries_;
};

int main(int argc, char** argv) {
  Journal service;
  absl::StatusOr<darpc::Server> server =
      darpc::Server::Start(argc > 1 ? argv[1] : "127.0.0.1:9060", {&service});
  if (!server.ok()) {
    std::cerr << server.status() << '\n';
    return 1;
  }
  std::cout << "listening on " << server->address() << '\n' << std::flush;
  server->Wait();
}
