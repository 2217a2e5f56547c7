// These classes test services and their clients with no network, thread or sleep. Link with
// darpc::testing. They work with any test framework, and abort if the process has no descriptors
// left. Use `Promise` and `ReadyFuture` to make the futures that a fake returns.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "darpc/darpc.h"

namespace darpc::testing {

// Runs servers and channels on the test's own thread, with a clock that only `Advance` moves. Calls
// pass through the real client, protocol and server. They make progress while the test waits for a
// future, or calls `Settle` or `Advance`.
class Sandbox {
 public:
  Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  // Closes the channels, cancels the calls in flight, and waits for handlers to answer. After five
  // real seconds it logs an error and stops waiting. The services must outlive the Sandbox.
  ~Sandbox();

  // Starts a server, and returns the address to pass to `Connect`. `options.cores` and
  // `options.threads` set only the number of simulated cores.
  absl::StatusOr<std::string> Serve(const std::vector<Service*>& services,
                                    ServerOptions options = {});

  // `address` may be a comma-separated list. `options.mode` and `options.poller` are ignored, and a
  // resolver is refused.
  absl::StatusOr<Channel> Connect(const std::string& address, ChannelOptions options = {});

  // Calls `Serve` and `Connect` with the default options.
  absl::StatusOr<Channel> ServeAndConnect(const std::vector<Service*>& services);

  // These silently drop the next request to, or the next answer from, any of the Sandbox's servers.
  // That call then ends only if it is cancelled or `Advance` passes its deadline, so `Get` alone
  // would wait for ever. Each use drops one more message.
  void DropNextRequest();
  void DropNextReply();

  // Runs all the work that is due, without moving the clock.
  void Settle();

  // Moves the clock by at most a year, and settles at each deadline and timer on the way.
  void Advance(absl::Duration time);

 private:
  friend class TestContext;
  class Impl;

  std::unique_ptr<Impl> impl_;
};

// The call that a TestContext stands for.
struct TestCall {
  Metadata metadata = {};
  absl::Duration timeout = absl::InfiniteDuration();
  std::string method = {};

  // Transfers on these attachments complete at once.
  std::vector<Attachment> attachments = {};

  // These fields describe the call's connection.
  std::string greeting = {};
  Peer peer = {.host = "127.0.0.1"};
  int core = 0;
  int cores = 1;
  std::string key_name = {};

  // The context uses this Sandbox's clock and cores, so the Sandbox must outlive it. If this is
  // null, the context creates its own.
  Sandbox* sandbox = nullptr;
};

// A Context with which a test calls a handler, or a hook, as a plain function. It serves one call.
// To test streams or the use of a grant, use a Sandbox.
//
//   TestContext context;
//   absl::Status status = context.Outcome(service.Greet(context, request, reply)).Get();
class TestContext final : public Context {
 public:
  explicit TestContext(TestCall call = {});
  ~TestContext();

  // Takes what a handler returned, and gives its answer, whether immediate or deferred.
  Future<> Outcome(absl::Status returned);

  // Cancels the call, as its caller could.
  void Cancel();

  Sandbox& sandbox() const;

  // Returns the reason that was passed to `connection().Close`, or OK if it was not called.
  absl::Status close_reason() const;

  Connection& connection() const override;
  const Metadata& metadata() const override;
  Metadata& reply_metadata() override;
  void SendInitialMetadata(const Metadata& metadata) override;
  std::span<const Region> attachments() const override;
  std::string_view method() const override;
  absl::Duration time_left() const override;
  bool cancelled() const override;
  void OnCancel(absl::AnyInvocable<void()> callback) override;
  Responder Defer() override;
  absl::Status AnswerWith(Future<> future) override;

 private:
  struct State;

  const std::shared_ptr<internal::Cancellation>& cancellation() const override;

  std::unique_ptr<State> state_;
};

}  // namespace darpc::testing
