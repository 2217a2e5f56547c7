#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "darpc/status.h"
#include "tools/darpc/doctor/checks.h"
#include "tools/darpc/doctor/format.h"

namespace darpc::doctor {
namespace {

Finding Loopback(const Host& host, const ServerProbe& probe, Severity severity) {
  Finding finding = {
      .severity = severity,
      .name = "loopback",
      .problem =
          probe.address + " is a loopback address, which neither rdma nor another host can use",
      .cure = "for rdma, have the server listen on an RDMA port's address, and connect to that"};
  if (const std::optional<std::string> own = host.RdmaAddress()) {
    const std::string better =
        JoinAddress(Transport::kRdma, *own, SplitAddress(probe.address).port);
    finding.commands = {absl::StrCat("darpc doctor ", probe.with_key ? "--key-file FILE " : "",
                                     ShellQuote(better))};
  }
  return finding;
}

// The name and cure for a failure to connect.
Finding Diagnose(const Host& host, const ServerProbe& probe, const absl::Status& failure) {
  if (absl::IsUnauthenticated(failure) && (absl::StrContains(failure.message(), "TLS") ||
                                           absl::StrContains(failure.message(), "certificate"))) {
    return {
        .name = "tls",
        .cure =
            "check --tls-ca, --tls-cert and --tls-server-name against the server's certificates"};
  }
  if (absl::IsUnauthenticated(failure)) {
    return {.name = probe.with_key ? "wrong-key" : "no-key",
            .cure = probe.with_key ? "use one of the server's keys, or none if it has none"
                                   : "give one of the server's keys",
            .commands = {"darpc doctor --key-file FILE " + ShellQuote(probe.address)}};
  }
  const AddressParts parts = SplitAddress(probe.address);
  const std::optional<ConnectFailure> cause = ConnectFailureOf(failure);
  if (!cause.has_value()) {
    return {.name = "no-connection",
            .cure = "check that the port is a darpc server's, and see that server's log"};
  }
  switch (*cause) {
    case ConnectFailure::kNameNotFound:
      return {.name = "unknown-host",
              .cure = "check the name's spelling, or give an IP address",
              .commands = {"getent hosts " + ShellQuote(parts.host)}};
    case ConnectFailure::kNoDevice:
      if (!host.RdmaAddress()) {
        return {.name = "no-rdma-route", .cure = "get an RDMA device working here, as said above"};
      }
      [[fallthrough]];
    case ConnectFailure::kNoRoute:
      return {.name = *cause == ConnectFailure::kNoDevice ? "no-rdma-route" : "no-route",
              .cure =
                  "shm needs this host's address, and rdma that of the server's RDMA port, "
                  "with a route through an RDMA port here; see which way it goes",
              .commands = {"ip route get " + ShellQuote(parts.host)}};
    case ConnectFailure::kNobodyListening:
      return {.name = "nobody-listening",
              .cure =
                  "have the server listen on this address and transport; a bare HOST:PORT "
                  "listens on all. On its host, this lists the listeners",
              .commands = {"ss -ltn; ss -lx | grep darpc/; rdma resource show cm_id"}};
    case ConnectFailure::kRejected:
      return {.name = "rejected",
              .cure = "the server's accept hook or its max_connections said no; see its log"};
    case ConnectFailure::kVersionMismatch:
      return {.name = "version-mismatch", .cure = "run the same version of darpc on both sides"};
    case ConnectFailure::kTimedOut:
      break;
  }
  return {.name = "no-answer",
          .cure =
              "check that the server runs and is not stopped, and that no firewall drops its "
              "TCP port or, for RoCE, UDP port 4791; or allow it a longer --timeout"};
}

Finding NoConnection(const Host& host, const ServerProbe& probe) {
  if (probe.loopback) return Loopback(host, probe, Severity::kError);
  Finding finding = Diagnose(host, probe, probe.connection.status());
  finding.problem = MessageText(probe.connection.status());
  return finding;
}

Finding FellBack(const Host& host, const ServerProbe& probe) {
  Finding finding = probe.rdma_alone.ok()
                        ? Finding{.cure =
                                      "rdma works, but was slow to answer: give clients a "
                                      "longer connect_timeout, or an rdma:// address"}
                        : Diagnose(host, probe, probe.rdma_alone);
  finding.severity = Severity::kWarning;
  finding.name = "slow-transport";
  finding.problem = absl::StrCat("a client of ", probe.address, " falls back to tcp");
  if (probe.loopback) {
    finding.cure =
        "for shm, have the server listen on a bare HOST:PORT, in the client's network namespace";
    finding.commands.clear();
  }
  return finding;
}

}  // namespace

Findings CheckServer(const Host& host, const ServerProbe& probe) {
  if (!probe.connection.ok()) return {NoConnection(host, probe)};
  Findings findings;
  if (probe.connection->transport == Transport::kTcp && !probe.names_transport) {
    findings.push_back(FellBack(host, probe));
  }
  if (probe.loopback) findings.push_back(Loopback(host, probe, Severity::kNote));
  if (!probe.call.ok()) {
    findings.push_back(
        {.name = "call-failed",
         .problem = absl::StrCat(
             probe.address, " took the connection, but a call failed: ", MessageText(probe.call)),
         .cure = "see the server's log for an interceptor that refuses, or a handler that blocks"});
  }
  if (!probe.full_packets.ok()) {
    findings.push_back(
        {.name = "large-call-failed",
         .problem =
             absl::StrCat(probe.address, " answered a small call, but not a call of full packets: ",
                          MessageText(probe.full_packets)),
         .cure = "give both hosts and every switch between them the same MTU",
         .commands = {"ip link show; ibv_devinfo | grep active_mtu"}});
  }
  if (probe.not_serving.has_value()) {
    findings.push_back({.severity = Severity::kWarning,
                        .name = "not-serving",
                        .problem = absl::StrCat(
                            probe.address, " says that it is not serving: ", *probe.not_serving),
                        .cure = "the connection is sound; see the server's log"});
  }
  return findings;
}

}  // namespace darpc::doctor
