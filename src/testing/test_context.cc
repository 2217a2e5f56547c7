#include <algorithm>
#include <atomic>
#include <optional>

#include "src/base/text.h"
#include "src/loop/cancellation.h"
#include "src/protocol/offered_memory.h"
#include "src/protocol/transfer.h"
#include "src/testing/sandbox_impl.h"

namespace darpc::testing {
namespace {

using internal::Loop;

// Stands in for the peer's side of one attachment or grant.
class LocalMemory final : public internal::TransferInitiator, public internal::GrantRevoker {
 public:
  LocalMemory(Buffer buffer, Access access) : buffer_(std::move(buffer)), access_(access) {}

  internal::Offer offer() const { return {.size = buffer_.size(), .access = access_}; }

  Future<> Start(std::span<internal::TransferSpec> specs, absl::Duration /*timeout*/) override {
    absl::Status status;
    for (const internal::TransferSpec& spec : specs) status.Update(Copy(spec));
    return ReadyFuture(std::move(status));
  }

  Future<> Revoke(internal::OfferId /*offer*/) override {
    buffer_ = {};
    revoked_ = true;
    for (Promise<>& waiter : std::exchange(waiters_, {})) waiter.Set(absl::OkStatus());
    return ReadyFuture(absl::OkStatus());
  }

  Future<> AwaitEnd(internal::OfferId /*offer*/) override {
    return revoked_ ? ReadyFuture(absl::OkStatus()) : waiters_.emplace_back().TakeFuture();
  }

 private:
  absl::Status Copy(const internal::TransferSpec& spec) const {
    DARPC_RETURN_IF_ERROR(internal::CheckOffer(buffer_, access_));
    DARPC_RETURN_IF_ERROR(internal::CheckTransfer(offer(), spec));
    Buffer from = buffer_.Slice(spec.offset, spec.local.size());
    Buffer to = spec.local;
    if (spec.direction == internal::Direction::kWrite) std::swap(from, to);
    std::ranges::copy(from.bytes(), to.mutable_bytes().begin());
    return absl::OkStatus();
  }

  Buffer buffer_;
  const Access access_;
  bool revoked_ = false;
  std::vector<Promise<>> waiters_;
};

class TestConnection final : public Connection {
 public:
  TestConnection(const TestCall& call, const std::shared_ptr<Loop>& loop)
      : call_(call), core_(std::max(call.core, 0)) {
    for (int i = 0; i < std::max(call.cores, core_ + 1); ++i)
      cores_.push_back(internal::PrivateAccess::Make<Core>(loop, i, i == core_));
  }

  uint64_t id() const override { return 1; }
  const Peer& peer() const override { return call_.peer; }
  Transport transport() const override { return Transport::kShm; }
  Protocol protocol() const override { return Protocol::kDarpc; }
  bool encrypted() const override { return call_.peer.certificate != nullptr; }
  std::optional<uint32_t> queue_pair_number() const override { return std::nullopt; }
  std::string_view greeting() const override { return call_.greeting; }
  std::string_view key_name() const override { return call_.key_name; }
  const Core& core() const override { return cores_[core_]; }
  std::span<const Core> cores() const override { return cores_; }

  absl::Status ChooseCore(int index) override {
    if (index < 0 || index >= std::ssize(cores_)) {
      return absl::InvalidArgumentError(internal::Cat("there is no core ", index));
    }
    core_ = index;
    return absl::OkStatus();
  }

  absl::StatusOr<Grant> GrantAccess(Buffer buffer, Access access, absl::Duration term) override {
    DARPC_RETURN_IF_ERROR(internal::CheckTerm(term));
    DARPC_RETURN_IF_ERROR(internal::CheckOffer(buffer, access));
    const auto memory =
        grants_.emplace_back(std::make_shared<LocalMemory>(std::move(buffer), access));
    return internal::PrivateAccess::Make<Grant>(memory, memory->offer());
  }

  void Close(absl::Status reason) override {
    close_reason_.Update(reason.ok() ? absl::UnavailableError("no reason was given")
                                     : std::move(reason));
  }
  const absl::Status& close_reason() const { return close_reason_; }

 private:
  const TestCall& call_;
  int core_;
  std::vector<Core> cores_;
  absl::Status close_reason_;
  std::vector<std::shared_ptr<LocalMemory>> grants_;  // A detached grant needs an owner.
};

// It owns itself until it is answered, so a Responder may outlive its TestContext. It gives no
// status if the Responder was dropped.
class DeferredAnswer final : public internal::DeferredCall {
 public:
  using Given = std::optional<absl::Status>;

  static Responder For(Promise<Given> promise) {
    return internal::PrivateAccess::Make<Responder>(*new DeferredAnswer(std::move(promise)));
  }

 private:
  explicit DeferredAnswer(Promise<Given> promise) : promise_(std::move(promise)) {}

  void Answer(Given status) override {
    const std::unique_ptr<DeferredAnswer> self(this);
    promise_.Set(absl::StatusOr<Given>(internal::kInPlace, std::move(status)));
  }

  Promise<Given> promise_;
};

Task<> OutcomeOf(Future<DeferredAnswer::Given> answer, absl::Status returned) {
  const absl::StatusOr<DeferredAnswer::Given> given = co_await answer;
  returned.Update(absl::InternalError("the handler dropped its Responder without an answer"));
  co_return given.ok() ? given->value_or(returned) : given.status();
}

}  // namespace

struct TestContext::State {
  explicit State(TestCall described)
      : call(std::move(described)),
        own_sandbox(call.sandbox == nullptr ? std::make_unique<Sandbox>() : nullptr),
        sandbox(call.sandbox == nullptr ? *own_sandbox : *call.sandbox),
        loop(sandbox.impl_->loop()),
        deadline(internal::After(loop->clock().Now(), call.timeout)),
        connection(call, loop) {
    for (const auto& [buffer, access] : call.attachments) {
      const auto memory = std::make_shared<LocalMemory>(buffer, access);
      attachments.push_back(internal::PrivateAccess::Make<Region>(memory, memory->offer()));
    }
  }

  const TestCall call;
  std::unique_ptr<Sandbox> own_sandbox;
  Sandbox& sandbox;
  const std::shared_ptr<Loop> loop;
  const internal::TimePoint deadline;
  TestConnection connection;
  Metadata reply_metadata;
  std::vector<Region> attachments;

  std::atomic<bool> cancelled = false;
  const std::shared_ptr<internal::Cancellation> cancellation =
      std::make_shared<internal::Cancellation>();
  std::vector<absl::AnyInvocable<void()>> on_cancel;
  Future<> expiry;

  bool deferred = false;
  Future<> answer;
  Future<DeferredAnswer::Given> given;
};

TestContext::TestContext(TestCall call) : state_(std::make_unique<State>(std::move(call))) {
  if (state_->deadline == internal::kNever) return;
  state_->expiry = core().RunAfter(state_->call.timeout, [this] { Cancel(); });
}

// A coroutine that this stops, or that the Sandbox's end wakes, may still look at the context.
TestContext::~TestContext() {
  state_->answer = {};
  state_->expiry = {};
  state_->sandbox.Settle();
  state_->own_sandbox.reset();
}

Future<> TestContext::Outcome(absl::Status returned) {
  if (state_->given.valid()) return OutcomeOf(std::move(state_->given), std::move(returned));
  return state_->deferred ? std::move(state_->answer) : ReadyFuture(std::move(returned));
}

void TestContext::Cancel() {
  if (state_->cancelled.exchange(true)) return;
  state_->cancellation->Cancel();
  for (auto& callback : std::exchange(state_->on_cancel, {})) callback();
}

void TestContext::OnCancel(absl::AnyInvocable<void()> callback) {
  if (state_->cancelled) return callback();
  state_->on_cancel.push_back(std::move(callback));
}

Responder TestContext::Defer() {
  if (std::exchange(state_->deferred, true)) return {};
  Promise<DeferredAnswer::Given> promise;
  state_->given = promise.TakeFuture();
  // Whoever will answer may be a callback in the Sandbox.
  static_cast<internal::SharedOperation&>(*internal::PrivateAccess::HandleOf(state_->given))
      .Need(state_->loop);
  return DeferredAnswer::For(std::move(promise));
}

absl::Status TestContext::AnswerWith(Future<> future) {
  if (std::exchange(state_->deferred, true))
    return absl::InternalError("the handler deferred its call twice");
  state_->answer = std::move(future);
  return absl::OkStatus();
}

absl::Duration TestContext::time_left() const {
  if (state_->deadline == internal::kNever) return absl::InfiniteDuration();
  return std::max(absl::FromChrono(state_->deadline - state_->loop->clock().Now()),
                  absl::ZeroDuration());
}

bool TestContext::cancelled() const {
  return state_->cancelled || time_left() == absl::ZeroDuration();
}

Sandbox& TestContext::sandbox() const { return state_->sandbox; }
absl::Status TestContext::close_reason() const { return state_->connection.close_reason(); }
Connection& TestContext::connection() const { return state_->connection; }
const Metadata& TestContext::metadata() const { return state_->call.metadata; }
Metadata& TestContext::reply_metadata() { return state_->reply_metadata; }
std::span<const Region> TestContext::attachments() const { return state_->attachments; }
std::string_view TestContext::method() const { return state_->call.method; }

void TestContext::SendInitialMetadata(const Metadata& metadata) {
  for (const auto [key, value] : metadata) reply_metadata().Add(key, value);
}

const std::shared_ptr<internal::Cancellation>& TestContext::cancellation() const {
  return state_->cancellation;
}

}  // namespace darpc::testing
