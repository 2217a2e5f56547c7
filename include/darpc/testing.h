// For unit tests of services and their clients: no network, no thread and no sleep. Link with
// darpc::testing. It works with any test framework, and aborts if the process has no descriptors
// left. `Promise` and `ReadyFuture` make the futures that a fake has to return.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "darpc/darpc.h"

namespace darpc::testing {

// Servers and channels inside the test's own thread, on a clock that moves only when told to. Calls
// pass through the real client, protocol and server. They get on while the test waits for a future,
// or calls `Settle` or `Advance`.
class Sandbox {
 public:
  Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  // Closes its channels, cancels what is in flight, and waits for handlers to answer: for at most
  // five real seconds, after which it logs an error and gives them up. The services must outlive
  // it.
  ~Sandbox();

  // Starts a server, and returns the address by which `Connect` knows it. Of `options`, `cores` and
  // `threads` say only how many cores there seem to be.
  absl::StatusOr<std::string> Serve(const std::vector<Service*>& services,
                                    ServerOptions options = {});

  // `options.mode` and `options.poller` are ignored.
  absl::StatusOr<Channel> Connect(const std::string& address, ChannelOptions options = {});

  // Both, with the default options.
  absl::StatusOr<Channel> ServeAndConnect(const std::vector<Service*>& services);

  // Loses the next request to any of its servers, or the next answer from one, without a trace.
  // That call then ends only if it is cancelled or `Advance` passes its deadline: `Get` alone would
  // wait for ever. Each use loses one more.
  void DropNextRequest();
  void DropNextReply();

  // Does all that can be done without time passing.
  void Settle();

  // Moves the clock by at most a year, stopping to settle at each deadline and timer on the way.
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

  // Transfers complete at once.
  std::vector<Attachment> attachments = {};

  // Of its connection.
  std::string greeting = {};
  Peer peer = {.host = "127.0.0.1"};
  int core = 0;
  int cores = 1;
  std::string key_name = {};

  // Whose clock and cores to use; it must outlive the context. Null for one of the context's own.
  Sandbox* sandbox = nullptr;
};

// A Context with which a test calls a handler, or a hook, as a plain function. For one call.
// Streams, and the use of a grant, take a Sandbox.
//
//   TestContext context;
//   absl::Status status = context.Outcome(service.Greet(context, request, reply)).Get();
class TestContext final : public Context {
 public:
  explicit TestContext(TestCall call = {});
  ~TestContext();

  // The answer of a handler in any of its forms, given what it returned.
  Future<> Outcome(absl::Status returned);

  // Does what the caller's cancel would.
  void Cancel();

  Sandbox& sandbox() const;

  // What was given to `connection().Close`. OK if it was not called.
  absl::Status close_reason() const;

  Connection& connection() const override;
  const Metadata& metadata() const override;
  Metadata& reply_metadata() override;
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
