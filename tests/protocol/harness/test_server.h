#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "src/protocol/server_endpoint.h"
#include "tests/protocol/harness/test_env.h"

namespace darpc::internal::harness {

// Owns a real ServerEndpoint as a Session would, records what it reports, and checks that it keeps
// the contract of ServerEndpoint::Owner.
class TestServer final : private ServerEndpoint::Owner {
 public:
  struct Call {
    Ticket ticket;
    MethodId method;
    TimePoint deadline;
    std::string request;
    bool answered = false;
    std::shared_ptr<Stream> stream = {};
  };

  TestServer(TestEnv& env, std::unique_ptr<Link> link, const ServerEndpoint::Settings& settings);

  // An error rejects the client.
  absl::Status verdict;

  // This runs inside `OnRequest`. If it is empty, calls wait for the test to answer them.
  std::function<void(Call&)> handler;

  // These do nothing to a call that has its answer.
  void Echo(Call& call);
  void Fail(Call& call, const absl::Status& status);

  ServerEndpoint& endpoint() { return endpoint_; }

  std::deque<Call>& calls() { return calls_; }
  const std::optional<std::string>& greeting() const { return greeting_; }
  const std::vector<Ticket>& cancelled() const { return cancelled_; }
  const absl::Status& closing() const { return closing_; }
  bool gone() const { return gone_; }

 private:
  void OnHello(std::string_view greeting, RedirectToken token) override;
  void OnRequest(const IncomingCall& incoming) override;
  void OnCancel(Ticket ticket) override;
  void OnClosing(const absl::Status& why) override;
  void OnGone() override;

  bool serving() const { return greeting_.has_value() && verdict.ok() && closing_.ok(); }

  TestEnv& env_;
  std::optional<std::string> greeting_;
  std::deque<Call> calls_;
  std::set<uint64_t> generations_;
  std::vector<Ticket> cancelled_;
  absl::Status closing_;
  bool gone_ = false;
  ServerEndpoint endpoint_;
};

}  // namespace darpc::internal::harness
