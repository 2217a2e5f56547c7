// A FuzzTarget is the Endpoint under test, with an application on top that the fuzzer also steers.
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

// Aborts unless `kept`, so that the fuzzer reports the input.
void Check(bool kept, std::string_view contract);

class FuzzTarget {
 public:
  // `meddle` runs while a server's handler is using a request.
  static std::unique_ptr<FuzzTarget> Start(
      Side side, TestEnv& env, std::unique_ptr<Link> link, Input& input,
      std::function<void()> during_handler = [] {});

  virtual ~FuzzTarget() = default;

  // Returns the frame that a correct peer sends first.
  virtual OwnedFrame Opening() const = 0;

  // Returns a frame that a peer might well send now, so that most inputs get past the parser.
  virtual OwnedFrame Plausible(Input& input) = 0;

  // Does one thing that an application might, such as a call, an answer or a shutdown.
  virtual void Act(Input& input) = 0;

  // Closes the connection, and checks that everything has ended as it should.
  virtual void Finish() = 0;
};

// Returns a slot of at most `slot_size` bytes: raw bytes, or plausible frames of which some are
// damaged. A correct header would return `credits`.
std::string AnySlot(FuzzTarget& target, Input& input, uint16_t credits, size_t slot_size);

// Returns a time between zero and more than every timeout of a FuzzTarget.
absl::Duration AnyPause(Input& input);

}  // namespace darpc::internal::harness
