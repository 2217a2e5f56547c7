#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/bytes.h"
#include "tests/support/network_test.h"
#include "tests/support/simnic/simnic.h"

namespace darpc::test {

// With slots of kSmallSlot bytes, a call with kSlotFiller bytes of data shares its slot with none.
inline constexpr int kSmallSlot = 256;
inline constexpr size_t kSlotFiller = 200;

// This is longer than any test waits, for a timer that must not hide a failure.
inline constexpr absl::Duration kOutOfReach = absl::Hours(1);

// An attachment of this size takes three moves.
inline constexpr size_t kPulledSize = 600'000;

struct QueuePairs {
  uint32_t client;
  uint32_t server;
};

// A NetworkTest on the simulated NIC. It records the server's hooks, and postpones pings and
// probes, so that the device carries only what a test sends.
class NicTest : public NetworkTest {
 protected:
  NicTest();

  static bool On(simnic::Profile profile) {
    return GetParam().name.starts_with(simnic::Name(profile));
  }

  // This applies to both sides.
  void UseSmallSlots();

  // These work like `Serve` and `Connect`, with any of the simulated hosts.
  void ServeOn(std::string_view host);
  absl::StatusOr<Channel> ConnectTo(std::string_view host) const;

  // Returns the queue pairs of the latest connection.
  static QueuePairs Newest();

  // Counts over both ends of all connections. No connection may have ended, nor a send be in
  // flight.
  static uint64_t PostedReceives();

  [[nodiscard]] static bool AwaitSends(uint64_t total);

  // Starts `count` Echoes in one Batch, each with `size` bytes of its own.
  static std::vector<Future<Note>> Flood(const Channel& channel, int count,
                                         size_t size = kSlotFiller);
  static testing::AssertionResult AllEcho(std::vector<Future<Note>> flood,
                                          size_t size = kSlotFiller);

  // The server reads an attachment into memory of that kind.
  testing::AssertionResult Pulls(const Channel& channel, const Buffer& buffer,
                                 Memory into = Memory::kPool);

  static absl::StatusOr<Note> Outcome(Future<Note>& call);

  Record<uint32_t> opened_;  // These are queue pair numbers.
  Record<absl::Status> closed_;
};

}  // namespace darpc::test
