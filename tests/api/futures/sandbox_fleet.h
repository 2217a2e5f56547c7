#pragma once

#include <array>
#include <string>

#include "darpc/testing.h"
#include "gtest/gtest.h"
#include "tests/support/channel_statistics.h"
#include "tests/support/checks.h"
#include "tests/support/probe_service.h"

namespace darpc::test {

// Four servers in simulated time, and a channel to some of them.
class SandboxFleet : public ::testing::Test {
 protected:
  SandboxFleet() {
    for (size_t i = 0; i < services_.size(); ++i) {
      services_[i].DropWhenCancelled();
      addresses_[i] = Must(sandbox_.Serve({&services_[i]}));
    }
  }

  std::string ListOf(std::initializer_list<int> servers) const {
    std::string list;
    for (const int server : servers) list += (list.empty() ? "" : ",") + addresses_[server];
    return list;
  }

  void ConnectTo(std::initializer_list<int> servers) {
    channel_ = Must(sandbox_.Connect(ListOf(servers), options_));
    stub_.emplace(*channel_);
  }

  void ChangeTo(std::initializer_list<int> servers) {
    EXPECT_TRUE(IsOk(channel_->SetAddresses(ListOf(servers))));
    sandbox_.Settle();
  }

  int IndexOf(const ServerId& server) const {
    return static_cast<int>(std::ranges::find(addresses_, server.address()) - addresses_.begin());
  }

  // Makes one call, and returns the index of the server that answered it.
  int Answerer(CallOptions options = {}) {
    ServerId server;
    options.answered_by = &server;
    EXPECT_TRUE(IsOk(stub_->Echo({}, options).Get()));
    return IndexOf(server);
  }

  ChannelOptions options_;
  std::array<ProbeService, 4> services_;
  darpc::testing::Sandbox sandbox_;
  std::array<std::string, 4> addresses_;
  std::optional<Channel> channel_;
  std::optional<ProbeRpc::Stub> stub_;
};

}  // namespace darpc::test
