#include "src/transport/dial.h"

#include <algorithm>
#include <vector>

#include "src/base/blocking_pool.h"
#include "src/base/errors.h"
#include "src/base/manager_thread.h"
#include "src/transport/dial_permit.h"
#include "src/transport/failure_reasons.h"

namespace darpc::internal {
namespace {

bool IsServersAnswer(const absl::Status& failure) {
  const std::optional<ConnectFailure> cause = ConnectFailureOf(failure);
  return cause == ConnectFailure::kRejected || cause == ConnectFailure::kVersionMismatch;
}

bool IsUnreachable(const absl::Status& failure) {
  const std::optional<ConnectFailure> cause = ConnectFailureOf(failure);
  return cause == ConnectFailure::kNoDevice || cause == ConnectFailure::kNoRoute;
}

}  // namespace

// Only the manager thread runs and destroys this part of a Dial.
class Dial::Impl : public std::enable_shared_from_this<Impl> {
 public:
  Impl(Address address, const LinkOptions& options, std::optional<int> core,
       std::shared_ptr<LoopInterface> loop, std::shared_ptr<Done> done,
       std::span<const TransportFactory> factories)
      : address_(std::move(address)),
        options_(options),
        core_(core),
        loop_(std::move(loop)),
        factories_(factories),
        done_(std::move(done)) {}

  void Start(absl::Duration timeout, Urgency urgency) {
    timeout_ = timeout;
    ManagerThread::Get().SetTimer(deadline_, timeout);
    if (urgency == Urgency::kBlocking) return LookUp();
    const auto on_granted = [this] {
      ExtendDeadline();
      Resume(weak_from_this(), &Impl::LookUp);
    };
    if (permit_.emplace(address_.ToString()).Acquire(on_granted)) LookUp();
  }

 private:
  // Moves the deadline to a whole timeout after the last success. Returns whether that is later.
  bool ExtendDeadline() {
    const TimePoint extended = After(permit_->last_success(), timeout_);
    if (extended <= deadline_.when()) return false;
    queued_ += extended - deadline_.when();
    ManagerThread::Get().SetTimer(deadline_, absl::FromChrono(extended - SystemClock().Now()));
    return true;
  }

  void LookUp() {
    const std::string& host = address_.ip.empty() ? address_.host : address_.ip;
    if (const auto literal = SocketAddress::FromLiteral(host, address_.port)) {
      return OnResolved(std::vector{*literal});
    }
    // The resolver can be neither bounded nor interrupted, so it runs on another thread.
    const absl::Status started = RunBlocking([self = weak_from_this(), address = address_] {
      Resume(self, &Impl::OnResolved, SocketAddress::Resolve(address.host, address.port));
    });
    if (!started.ok()) Finish(started);
  }

  struct Candidate {
    bool pending() const { return connector != nullptr; }

    const TransportFactory* factory;
    SocketAddress address;
    std::unique_ptr<Connector> connector = {};
    absl::Status failure = {};
  };

  // Takes the next step in a task of its own, unless the Dial has ended by then.
  template <typename... Args>
  static void Resume(std::weak_ptr<Impl> self, void (Impl::*step)(Args...), Args... args) {
    ManagerThread::Get().Post([self = std::move(self), step, ... args = std::move(args)]() mutable {
      const auto impl = self.lock();
      if (impl != nullptr && impl->done_ != nullptr) (*impl.*step)(std::move(args)...);
    });
  }

  void OnResolved(absl::StatusOr<std::vector<SocketAddress>> hosts) {
    if (!hosts.ok()) return Finish(hosts.status());
    for (const TransportFactory& factory : factories_) {
      if (!address_.Allows(factory.transport)) continue;
      for (const SocketAddress& host : *hosts) candidates_.push_back({&factory, host});
    }
    TryNext();
  }

  void TryNext() {
    const size_t index = tried_++;
    if (tried_ < candidates_.size()) {
      const absl::Duration left = absl::FromChrono(deadline_.when() - SystemClock().Now());
      ManagerThread::Get().SetTimer(next_attempt_, left / (candidates_.size() - index));
    } else {
      next_attempt_.Stop();
    }
    Candidate& candidate = candidates_[index];
    std::optional<SocketAddress> source;
    if (!address_.local.empty() && candidate.factory->transport != Transport::kShm) {
      const auto found = SocketAddress::SourceFor(candidate.address, address_.local);
      if (!found.ok()) return OnTried(index, found.status());
      source = *found;
    }
    auto connector =
        candidate.factory->connect({candidate.address, options_, core_, loop_,
                                    [self = weak_from_this(), index](LinkOrError link) {
                                      Resume(self, &Impl::OnTried, index, std::move(link));
                                    },
                                    address_.protocol, address_.tls, address_.host, source});
    if (!connector.ok()) return OnTried(index, connector.status());
    candidate.connector = *std::move(connector);
  }

  void OnTried(size_t index, LinkOrError link) {
    if (link.ok())
      return Finish(Dialled{*std::move(link), Reasons(index, "no answer in time"), queued_});
    if (IsServersAnswer(link.status())) return Finish(link.status());

    candidates_[index].connector.reset();
    candidates_[index].failure = link.status();
    if (tried_ < candidates_.size()) {
      if (index + 1 == tried_) TryNext();
    } else if (std::ranges::none_of(candidates_, &Candidate::pending)) {
      Finish(WithMessage(MostRelevantFailure(), Reasons(tried_, {})));
    }
  }

  void OnDeadline() {
    const bool waiting = permit_.has_value() && permit_->waiting();
    if (waiting && ExtendDeadline()) return;
    const std::string limit = absl::FormatDuration(timeout_);
    const std::string reasons =
        waiting               ? Cat("no answer to any connection within ", limit)
        : candidates_.empty() ? Cat("the lookup of ", address_.host, " did not end within ", limit)
                              : Reasons(tried_, Cat("no answer within ", limit));
    Finish(WithCause(ConnectFailure::kTimedOut, absl::DeadlineExceededError(reasons)));
  }

  // Returns the latest failure that was not for lack of a device or route, or else the latest.
  const absl::Status& MostRelevantFailure() const {
    const auto close = std::find_if(candidates_.rbegin(), candidates_.rend(),
                                    [](const Candidate& c) { return !IsUnreachable(c.failure); });
    return close != candidates_.rend() ? close->failure : candidates_.back().failure;
  }

  // Describes the outcomes of the first `count` candidates.
  std::string Reasons(size_t count, std::string_view if_pending) const {
    std::string reasons;
    for (const Candidate& candidate : std::span(candidates_).first(count)) {
      AddReason(reasons, candidate.factory->transport,
                candidate.pending() ? if_pending : MessageOf(candidate.failure));
    }
    return reasons;
  }

  void Finish(absl::StatusOr<Dialled> result) {
    deadline_.Stop();
    next_attempt_.Stop();
    candidates_.clear();
    if (result.ok() && permit_.has_value()) permit_->NoteSuccess();
    permit_.reset();
    loop_->Post([done = std::move(done_), result = std::move(result)]() mutable {
      if (*done) std::exchange(*done, nullptr)(std::move(result));
    });
  }

  const Address address_;
  const LinkOptions options_;
  const std::optional<int> core_;
  const std::shared_ptr<LoopInterface> loop_;
  const std::span<const TransportFactory> factories_;
  std::shared_ptr<Done> done_;  // It is null once finished. Only the Loop dereferences it.
  absl::Duration timeout_;
  std::optional<DialPermit> permit_;
  Duration queued_{0};
  Timer deadline_{[this] { OnDeadline(); }};
  Timer next_attempt_{[this] { TryNext(); }};  // It fires when a candidate's time is up.
  std::vector<Candidate> candidates_;
  size_t tried_ = 0;
};

Dial::Dial(const Address& address, const LinkOptions& options, std::optional<int> core,
           absl::Duration timeout, std::shared_ptr<LoopInterface> loop, Done done,
           std::span<const TransportFactory> factories, Urgency urgency)
    : done_(std::make_shared<Done>(std::move(done))),
      impl_(new Impl(address, options, core, std::move(loop), done_, factories),
            DeleteOnManager()) {
  ManagerThread::Get().Post([impl = impl_, timeout, urgency] { impl->Start(timeout, urgency); });
}

Dial::~Dial() { *done_ = nullptr; }

}  // namespace darpc::internal
