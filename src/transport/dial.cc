#include "src/transport/dial.h"

#include <deque>

#include "src/base/errors.h"
#include "src/base/manager.h"
#include "src/base/thread.h"
#include "src/transport/drivers.h"

namespace darpc::internal {

// The part of a Dial that lives on the manager's thread.
class Dial::Progress : public std::enable_shared_from_this<Progress> {
 public:
  Progress(Address address, const LinkOptions& options, std::optional<int> core,
           std::shared_ptr<Host> host, std::shared_ptr<Done> done)
      : address_(std::move(address)),
        options_(options),
        core_(core),
        host_(std::move(host)),
        done_(std::move(done)) {}

  void Start(absl::Duration timeout) {
    timeout_ = timeout;
    Manager::Get().SetTimer(deadline_, timeout);
    if (const auto literal = SocketAddress::FromLiteral(address_.host, address_.port)) {
      return OnResolved(std::vector{*literal});
    }
    // The resolver can be neither bounded nor interrupted, so it gets a thread that nobody awaits.
    const absl::Status started =
        StartDetachedThread("darpc-resolve", [self = weak_from_this(), address = address_] {
          Resume(self, &Progress::OnResolved, SocketAddress::Resolve(address.host, address.port));
        });
    if (!started.ok()) Finish(started);
  }

 private:
  struct Candidate {
    const Driver* driver;
    SocketAddress address;
  };

  // Takes the next step in a task of its own, unless the Dial has ended by then.
  template <typename Result>
  static void Resume(std::weak_ptr<Progress> self, void (Progress::*step)(Result), Result result) {
    Manager::Get().Post([self = std::move(self), step, result = std::move(result)]() mutable {
      const auto progress = self.lock();
      if (progress != nullptr && progress->done_ != nullptr) (*progress.*step)(std::move(result));
    });
  }

  void OnResolved(absl::StatusOr<std::vector<SocketAddress>> hosts) {
    if (!hosts.ok()) return Finish(hosts.status());
    for (const Driver& driver : Drivers()) {
      if (!address_.Allows(driver.transport)) continue;
      for (const SocketAddress& host : *hosts) candidates_.push_back({&driver, host});
    }
    TryNext();
  }

  void TryNext() {
    const auto& [driver, address] = candidates_.front();
    auto connector = driver->connect(
        {address, options_, core_, host_, [self = weak_from_this()](LinkOrError link) {
           Resume(self, &Progress::OnTried, std::move(link));
         }});
    if (!connector.ok()) return OnTried(connector.status());
    connector_ = *std::move(connector);
  }

  void OnTried(LinkOrError link) {
    connector_.reset();
    if (link.ok()) return Finish(Dialled{*std::move(link), reasons_});

    // A server that answers has the last word. Short of that, the telling failure is the one that
    // came closest to a server.
    const std::optional<ConnectFailure> cause = ConnectFailureOf(link.status());
    const bool answered =
        cause == ConnectFailure::kRejected || cause == ConnectFailure::kVersionMismatch;
    if (answered) return Finish(link.status());
    const bool out_of_reach =
        cause == ConnectFailure::kNoDevice || cause == ConnectFailure::kNoRoute;
    if (!out_of_reach || !came_close_) telling_ = link.status();
    came_close_ |= !out_of_reach;

    Note(MessageOf(link.status()));
    candidates_.pop_front();
    if (!candidates_.empty()) return TryNext();
    Finish(WithMessage(telling_, reasons_));
  }

  void OnDeadline() {
    const std::string limit = absl::FormatDuration(timeout_);
    if (candidates_.empty()) {
      reasons_ = Cat("the lookup of ", address_.host, " did not end within ", limit);
    } else {
      Note(Cat("no answer within ", limit));
    }
    connector_.reset();
    Finish(WithCause(ConnectFailure::kTimedOut, absl::DeadlineExceededError(reasons_)));
  }

  // Records what became of the current candidate.
  void Note(std::string_view what) {
    const std::string reason =
        Cat(TransportName(candidates_.front().driver->transport), ": ", what);
    if (reasons_.ends_with(reason)) return;
    reasons_ += Cat(reasons_.empty() ? "" : "; ", reason);
  }

  void Finish(absl::StatusOr<Dialled> result) {
    deadline_.Stop();
    host_->Post([done = std::move(done_), result = std::move(result)]() mutable {
      if (*done) std::exchange(*done, nullptr)(std::move(result));
    });
  }

  const Address address_;
  const LinkOptions options_;
  const std::optional<int> core_;
  const std::shared_ptr<Host> host_;
  std::shared_ptr<Done> done_;  // Null once finished. Only the Loop looks inside.
  absl::Duration timeout_;
  Timer deadline_{[this] { OnDeadline(); }};
  std::deque<Candidate> candidates_;
  std::unique_ptr<Connector> connector_;
  std::string reasons_;
  absl::Status telling_;
  bool came_close_ = false;
};

Dial::Dial(const Address& address, const LinkOptions& options, std::optional<int> core,
           absl::Duration timeout, std::shared_ptr<Host> host, Done done)
    : done_(std::make_shared<Done>(std::move(done))),
      progress_(new Progress(address, options, core, std::move(host), done_), DeleteOnManager()) {
  Manager::Get().Post([progress = progress_, timeout] { progress->Start(timeout); });
}

Dial::~Dial() { *done_ = nullptr; }

}  // namespace darpc::internal
