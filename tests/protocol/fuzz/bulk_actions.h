#pragma once

#include <memory>
#include <vector>

#include "src/protocol/bulk_state.h"
#include "src/protocol/client_endpoint.h"
#include "tests/protocol/fuzz/fuzz_target.h"

namespace darpc::internal::harness {

// The part of a FuzzTarget that both sides share: pieces, streams, offers and transfers. Each
// buffer is a heap block of its exact size, so the sanitizer catches any access out of bounds or
// after release.
class BulkActions {
 public:
  // Returns a frame that the peer might send now, about `call` or an offer of either side.
  OwnedFrame Plausible(Ticket call, Input& input) const;

  void Act(Endpoint& endpoint, Input& input);

  std::unique_ptr<CallExtras> AnyExtras(TestEnv& env, Input& input);
  void Add(std::shared_ptr<Stream> stream) { streams_.push_back(std::move(stream)); }

  // Call this after the Endpoint has ended.
  void Finish();

 private:
  std::vector<OfferId> offers_;
  std::vector<std::shared_ptr<Stream>> streams_;
  std::vector<Future<>> transfers_;
  int revoking_ = 0;
};

}  // namespace darpc::internal::harness
