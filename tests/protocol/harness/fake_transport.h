#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "src/base/fd.h"
#include "src/base/limits.h"
#include "src/transport/common/cluster.h"
#include "src/transport/common/link.h"
#include "tests/protocol/harness/test_env.h"

namespace darpc::internal::harness {

struct TransportConfig {
  size_t slot_size = kMinSlotSize;
  int first_receive_slots = kMinReceiveSlots;
  int most_receive_slots = kMinReceiveSlots;  // `Link::Grow` doubles them up to this.
  int peer_receive_slots = 64;
  int send_slots = 64;
  // If this is false, only `CompleteSend` frees a send slot.
  bool doorbell_frees_send_slots = true;
};

// An in-memory transport for one Link, in which nothing arrives, leaves or completes unless the
// test says so. It checks that the Link's user keeps the contract in link.h.
class FakeTransport final : public Cluster {
 public:
  // The TestEnv's Loop owns the FakeTransport, and polls it.
  static FakeTransport& On(TestEnv& env, const TransportConfig& config);

  // Call this only once.
  std::unique_ptr<Link> MakeLink();

  // The next round delivers `slot`. It takes a posted receive slot, if there is one.
  void Arrive(std::string slot);
  void CompleteSend();
  void Close(const absl::Status& why) { closing_.Update(why); }

  // Returns the slots that have been flushed, oldest first, for the test to take.
  std::deque<std::string>& outbox() { return outbox_; }

  const TransportConfig& config() const { return config_; }
  int posted() const { return posted_; }
  int uncompleted_sends() const { return uncompleted_; }
  int doorbells() const { return doorbells_; }
  int shrinks() const { return shrinks_; }
  int probes() const { return probes_; }
  bool closing() const { return !closing_.ok(); }

  int Poll(int budget) override;
  bool Arm() override { return false; }
  int fd() const override { return never_signalled_.fd(); }

 private:
  class FakeLink;

  FakeTransport(TestEnv& env, const TransportConfig& config);

  TestEnv& env_;
  const TransportConfig config_;
  const EventFd never_signalled_ = EventFd::Create().value();
  LinkObserver* observer_ = nullptr;
  absl::Status closing_;

  int receive_slots_;
  int unposted_;
  int posted_ = kMinReceiveSlots;
  std::deque<std::string> inbox_;

  std::vector<std::byte> reserved_;
  std::vector<std::string> committed_;
  std::deque<std::string> outbox_;
  int uncompleted_ = 0;
  bool blocked_ = false;
  bool writable_ = false;
  int doorbells_ = 0;
  int shrinks_ = 0;
  int probes_ = 0;
};

}  // namespace darpc::internal::harness
