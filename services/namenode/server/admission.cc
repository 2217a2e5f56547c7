#include "services/namenode/server/admission.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"

namespace namenode {
namespace {

std::string NameOf(const darpc::Connection& connection) {
  std::string text =
      absl::StrCat("connection ", connection.id(), " from ", connection.peer().ToString(), " over ",
                   std::string(darpc::TransportName(connection.transport())),
                   connection.protocol() == darpc::Protocol::kGrpc ? " with gRPC" : "");
  if (const std::optional<uint32_t> number = connection.queue_pair_number()) {
    absl::StrAppend(&text, " (queue pair ", *number, ")");
  }
  return text;
}

}  // namespace

darpc::ServerHooks Admission::hooks() {
  return {.accept = [this](darpc::Connection& connection) { return Accept(connection); },
          .open = [this](darpc::Connection& connection) { Open(connection); },
          .close = [this](darpc::Connection& connection,
                          const absl::Status& reason) { Close(connection, reason); }};
}

absl::Status Admission::Accept(darpc::Connection& connection) {
  const std::string& address = connection.peer().host;
  const auto has_it = [&](const Subnet& subnet) { return subnet.Contains(address); };
  if (!options_.allow.empty() && std::ranges::none_of(options_.allow, has_it)) {
    return absl::PermissionDeniedError(absl::StrCat(address, " is outside the NameNode's --allow"));
  }
  Greeting greeting;
  if (!greeting.ParseFromString(std::string(connection.greeting())) ||
      greeting.host().size() > kMaxHostBytes) {
    return absl::InvalidArgumentError("the greeting is not a valid namenode.Greeting");
  }
  if (!greeting.is_datanode() && ++clients_ > options_.max_clients) {
    --clients_;
    return absl::ResourceExhaustedError(absl::StrCat("the NameNode has ", options_.max_clients,
                                                     " clients, its limit (--max-clients)"));
  }
  connection.EmplaceState<PeerInfo>(PeerInfo{ClientId{connection.id()},
                                             greeting.host().empty() ? address : greeting.host(),
                                             greeting.is_datanode()});
  return absl::OkStatus();
}

void Admission::Open(const darpc::Connection& connection) {
  leases_.AddClient(connection.state<PeerInfo>()->id);
  log_(darpc::LogLevel::kInfo,
       absl::StrCat(NameOf(connection), " opened on core ", connection.core().index()));
}

void Admission::Close(const darpc::Connection& connection, const absl::Status& reason) {
  const PeerInfo& peer = *connection.state<PeerInfo>();
  leases_.RemoveClient(peer.id);
  datanodes_.Disconnect(peer.id);
  if (!peer.is_datanode) --clients_;
  log_(darpc::LogLevel::kInfo, absl::StrCat(NameOf(connection), " closed: ",
                                            darpc::Printable(std::string(reason.message()))));
}

}  // namespace namenode
