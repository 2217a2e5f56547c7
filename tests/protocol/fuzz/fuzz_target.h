// The Endpoint that is fuzzed, with an application on top that the fuzzer also steers.
#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "src/transport/common/link.h"
#include "tests/protocol/harness/frames.h"
#include "tests/protocol/harness/test_env.h"

namespace darpc::internal::harness {

using Input = FuzzedDataProvider;

// Ends the process, which makes the input a finding, unless `kept`.
void Check(bool kept, std::string_view contract);

class FuzzTarget {
 public:
  // `meddle` runs while a server's handler has a request in its hands.
  static std::unique_ptr<FuzzTarget> Start(
      Side side, TestEnv& env, std::unique_ptr<Link> link, Input& input,
      std::function<void()> during_handler = [] {});

  virtual ~FuzzTarget() = default;

  // What an honest peer sends first.
  virtual OwnedFrame Opening() const = 0;

  // A frame that a peer might well send now, so that most inputs get past the parser.
  virtual OwnedFrame Plausible(Input& input) = 0;

  // One thing that an application does, such as a call, an answer or a shutdown.
  virtual void Act(Input& input) = 0;

  // Closes the connection, and insists that all has ended as it should.
  virtual void Finish() = 0;
};

// The bytes of one slot, at most `slot_size`: raw, or plausible frames of which some are damaged.
// An honest header would return `credits`.
std::string AnySlot(FuzzTarget& target, Input& input, uint16_t credits, size_t slot_size);

// From nothing to beyond every timeout of a Subject.
absl::Duration AnyPause(Input& input);

}  // namespace darpc::internal::harness
