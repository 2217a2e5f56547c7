// Servers that answer in ways that no program of darpc's does.

#include <atomic>
#include <utility>

#include "darpc/server.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/programs/doctor/findings.h"
#include "tools/darpc/doctor/probe.h"
#include "tools/darpc/doctor/report.h"

namespace darpc::doctor {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr char kForgery[] = "busy\x1b[2J\n  error [forged]";
constexpr char kForgeryShown[] = R"(busy\x1b[2J\x0a  error [forged])";

Findings FindingsOfServer(ServerOptions options, const std::optional<Key>& key = {}) {
  const absl::StatusOr<Server> server = Server::Start("shm://127.0.0.1:0", {}, std::move(options));
  if (!server.ok()) {
    ADD_FAILURE() << server.status();
    return {};
  }
  return CheckServer(
      {}, ProbeServer(server->address(), {.connect_timeout = absl::Seconds(30), .key = key}));
}

TEST(DoctorServerProbe, UnhealthyServerIsAWarningAndCannotForgeALine) {
  const Findings findings = FindingsOfServer({.health = absl::UnavailableError(kForgery)});
  EXPECT_THAT(Names(findings, Severity::kWarning), ElementsAre("not-serving"));
  EXPECT_THAT(Names(findings, Severity::kError), IsEmpty());
  EXPECT_THAT(FindingsReport(findings), HasSubstr(kForgeryShown));
}

TEST(DoctorServerProbe, RejectionIsShownAndCannotForgeALine) {
  const auto reject = [](Connection&) { return absl::InvalidArgumentError(kForgery); };
  const Findings findings = FindingsOfServer({.hooks = {.accept = reject}});
  EXPECT_THAT(Names(findings, Severity::kError), ElementsAre("rejected"));
  EXPECT_THAT(FindingsReport(findings), HasSubstr(kForgeryShown));
}

TEST(DoctorServerProbe, RefusedCallIsAnError) {
  const auto refuse = [](ServerCall&) { return absl::PermissionDeniedError("not you"); };
  const Findings findings = FindingsOfServer({.interceptors = {refuse}});
  EXPECT_THAT(Names(findings, Severity::kError), ElementsAre("call-failed"));
  EXPECT_THAT(FindingsReport(findings), HasSubstr("not you"));
}

TEST(DoctorServerProbe, FailureOfTheCallOfFullPacketsPointsToTheMtu) {
  std::atomic<int> calls = 0;
  const auto drop_second = [&](ServerCall&) {
    return ++calls == 1 ? absl::OkStatus() : absl::UnavailableError("dropped");
  };
  const Findings findings = FindingsOfServer({.interceptors = {drop_second}});
  EXPECT_THAT(Names(findings, Severity::kError), ElementsAre("large-call-failed"));
  EXPECT_THAT(FindingsReport(findings), HasSubstr("MTU"));
}

TEST(DoctorServerProbe, KeyForAServerWithoutOneIsWrong) {
  const Findings findings = FindingsOfServer({}, Key{.secret = "a secret"});
  EXPECT_THAT(Names(findings, Severity::kError), ElementsAre("wrong-key"));
}

}  // namespace
}  // namespace darpc::doctor
