#include "tests/protocol/harness/fake_transport.h"

#include <algorithm>
#include <utility>

namespace darpc::internal::harness {

class FakeTransport::FakeLink final : public Link {
 public:
  explicit FakeLink(FakeTransport& transport)
      : Link({.transport = Transport::kRdma,
              .peer = {"192.0.2.1", 9060},
              .queue_pair_number = std::nullopt,
              .slot_size = transport.config_.slot_size,
              .peer_receive_slots = transport.config_.peer_receive_slots}),
        transport_(transport) {}
  ~FakeLink() override { transport_.observer_ = nullptr; }

  absl::Status Start(LinkObserver& observer) override {
    transport_.observer_ = &observer;
    return absl::OkStatus();
  }

  std::span<std::byte> Reserve() override {
    const auto in_use = transport_.uncompleted_ + std::ssize(transport_.committed_);
    transport_.blocked_ = transport_.closing() || in_use == transport_.config_.send_slots;
    if (transport_.blocked_) return {};
    transport_.reserved_.resize(info().slot_size);
    return transport_.reserved_;
  }

  void Commit(size_t bytes) override {
    const std::vector<std::byte> slot = std::exchange(transport_.reserved_, {});
    transport_.env_.Require(bytes <= slot.size(), "only what was reserved is committed");
    transport_.committed_.emplace_back(AsText(slot).substr(0, bytes));
  }

  void Flush() override {
    transport_.env_.Require(transport_.reserved_.empty(), "no slot is reserved at a doorbell");
    if (transport_.committed_.empty() || transport_.closing()) return;
    ++transport_.doorbells_;
    for (std::string& slot : std::exchange(transport_.committed_, {})) {
      transport_.outbox_.push_back(std::move(slot));
      if (!transport_.config_.doorbell_frees_send_slots) ++transport_.uncompleted_;
    }
  }

  int Replenish() override {
    transport_.posted_ += transport_.unposted_;
    return std::exchange(transport_.unposted_, 0);
  }

  void Grow() override {
    const int wanted =
        std::min(2 * transport_.receive_slots_, transport_.config_.most_receive_slots);
    transport_.unposted_ += wanted - std::exchange(transport_.receive_slots_, wanted);
    set_grown(wanted > transport_.config_.first_receive_slots);
  }

  std::optional<int> Shrink() override {
    transport_.env_.Require(transport_.reserved_.empty(),
                            "no slot is reserved when a Link shrinks");
    ++transport_.shrinks_;
    return std::nullopt;
  }

  void Probe() override { ++transport_.probes_; }

  void Close(absl::Status why) override {
    transport_.env_.Require(!why.ok(), "a Link is closed with an error");
    transport_.Close(why);
  }

 private:
  FakeTransport& transport_;
};

FakeTransport& FakeTransport::On(TestEnv& env, const TransportConfig& config) {
  const std::shared_ptr<FakeTransport> transport(new FakeTransport(env, config));
  env.Require(env.loop().Attach(transport).ok(), "a Loop takes a Cluster");
  return *transport;
}

FakeTransport::FakeTransport(TestEnv& env, const TransportConfig& config)
    : Cluster(nullptr),
      env_(env),
      config_(config),
      receive_slots_(config.first_receive_slots),
      unposted_(receive_slots_ - kMinReceiveSlots) {}

std::unique_ptr<Link> FakeTransport::MakeLink() { return std::make_unique<FakeLink>(*this); }

void FakeTransport::Arrive(std::string slot) {
  posted_ = std::max(posted_ - 1, 0);
  if (!closing()) inbox_.push_back(std::move(slot));
}

void FakeTransport::CompleteSend() {
  if (uncompleted_ == 0) return;
  --uncompleted_;
  writable_ |= std::exchange(blocked_, false);
}

int FakeTransport::Poll(int budget) {
  if (observer_ == nullptr) return 0;
  int events = 0;
  if (std::exchange(writable_, false)) {
    observer_->OnWritable();
    ++events;
  }
  for (; events < budget && !inbox_.empty(); ++events) {
    // The copy has the exact size, so that AddressSanitizer catches an overrun or a late read.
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

}  // namespace darpc::internal::harness
