#include "tests/protocol/rig/port.h"

#include <algorithm>
#include <utility>

namespace darpc::internal::rig {

class Port::FakeLink final : public Link {
 public:
  explicit FakeLink(Port& port)
      : Link({.transport = Transport::kRdma,
              .peer = {"192.0.2.1", 9060},
              .queue_pair_number = std::nullopt,
              .slot_size = port.shape_.slot_size,
              .peer_receive_slots = port.shape_.peer_receive_slots}),
        port_(port) {}
  ~FakeLink() override { port_.observer_ = nullptr; }

  absl::Status Start(LinkObserver& observer) override {
    port_.observer_ = &observer;
    return absl::OkStatus();
  }

  std::span<std::byte> Reserve(Contents /*likely*/) override {
    const auto in_use = port_.uncompleted_ + std::ssize(port_.committed_);
    port_.blocked_ = port_.closing() || in_use == port_.shape_.send_slots;
    if (port_.blocked_) return {};
    port_.reserved_.resize(info().slot_size);
    return port_.reserved_;
  }

  void Commit(size_t bytes) override {
    const std::vector<std::byte> slot = std::exchange(port_.reserved_, {});
    port_.stage_.Require(bytes <= slot.size(), "only what was reserved is committed");
    port_.committed_.emplace_back(AsText(slot).substr(0, bytes));
  }

  void Flush() override {
    port_.stage_.Require(port_.reserved_.empty(), "no slot is reserved at a doorbell");
    if (port_.committed_.empty() || port_.closing()) return;
    ++port_.doorbells_;
    for (std::string& slot : std::exchange(port_.committed_, {})) {
      port_.outbox_.push_back(std::move(slot));
      if (!port_.shape_.doorbell_frees_send_slots) ++port_.uncompleted_;
    }
  }

  int Replenish() override {
    port_.posted_ += port_.unposted_;
    return std::exchange(port_.unposted_, 0);
  }

  void Grow() override {
    const int wanted = std::min(2 * port_.receive_slots_, port_.shape_.most_receive_slots);
    port_.unposted_ += wanted - std::exchange(port_.receive_slots_, wanted);
    set_grown(wanted > port_.shape_.first_receive_slots);
  }

  std::optional<int> Shrink() override {
    port_.stage_.Require(port_.reserved_.empty(), "no slot is reserved when a Link shrinks");
    ++port_.shrinks_;
    return std::nullopt;
  }

  void Probe() override { ++port_.probes_; }

  void Close(absl::Status why) override {
    port_.stage_.Require(!why.ok(), "a Link is closed with an error");
    port_.Close(why);
  }

 private:
  Port& port_;
};

Port& Port::On(Stage& stage, const PortShape& shape) {
  const std::shared_ptr<Port> port(new Port(stage, shape));
  stage.Require(stage.loop().Attach(port).ok(), "a Loop takes a Cluster");
  return *port;
}

Port::Port(Stage& stage, const PortShape& shape)
    : Cluster(nullptr),
      stage_(stage),
      shape_(shape),
      receive_slots_(shape.first_receive_slots),
      unposted_(receive_slots_ - kMinReceiveSlots) {}

std::unique_ptr<Link> Port::MakeLink() { return std::make_unique<FakeLink>(*this); }

void Port::Arrive(std::string slot) {
  posted_ = std::max(posted_ - 1, 0);
  if (!closing()) inbox_.push_back(std::move(slot));
}

void Port::CompleteSend() {
  if (uncompleted_ == 0) return;
  --uncompleted_;
  writable_ |= std::exchange(blocked_, false);
}

int Port::Poll(int budget) {
  if (observer_ == nullptr) return 0;
  int events = 0;
  if (std::exchange(writable_, false)) {
    observer_->OnWritable();
    ++events;
  }
  for (; events < budget && !inbox_.empty(); ++events) {
    // A block of the exact size, so that AddressSanitizer sees a read beyond it or after its time.
    const Bytes arrived = AsBytes(inbox_.front());
    observer_->OnReceived(std::vector<std::byte>(arrived.begin(), arrived.end()));
    inbox_.pop_front();
    ++unposted_;
  }
  if (closing() && inbox_.empty()) {
    std::exchange(observer_, nullptr)->OnClosed(closing_);
    ++events;
  }
  return events;
}

}  // namespace darpc::internal::rig
