#include "services/namenode/server/admission.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "services/namenode/server/leader.h"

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
  // A tool such as `darpc health` sends no greeting, and can therefore ask a standby too.
  if (!connection.greeting().empty()) {
    if (absl::Status leads = CheckLeads(); !leads.ok()) return leads;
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

void Admission::Open(darpc::Connection& connection) {
  PeerInfo& peer = *connection.state<PeerInfo>();
  {
    const MutexLock lock(mutex_);
    open_.insert(&connection);
    peer.leader = leader_;
    peer.why_no_leader = why_no_leader_;
  }
  if (peer.leader != nullptr) {
    peer.leader->AddPeer(peer.id);
  } else if (!connection.greeting().empty()) {
    connection.Close(peer.why_no_leader);
  }
  log_(darpc::LogLevel::kInfo,
       absl::StrCat(NameOf(connection), " opened on core ", connection.core().index()));
}

void Admission::Close(darpc::Connection& connection, const absl::Status& reason) {
  PeerInfo& peer = *connection.state<PeerInfo>();
  {
    const MutexLock lock(mutex_);
    open_.erase(&connection);
  }
  if (peer.leader != nullptr) {
    peer.leader->RemovePeer(peer.id);

    // The Leader must outlive the work that the connection's handlers have posted to this core.
    connection.core().Post([leader = std::move(peer.leader)] {});
  }
  if (!peer.is_datanode) --clients_;
  log_(darpc::LogLevel::kInfo, absl::StrCat(NameOf(connection), " closed: ",
                                            darpc::Printable(std::string(reason.message()))));
}

absl::Status Admission::CheckLeads() {
  const MutexLock lock(mutex_);
  if (leader_ == nullptr) return why_no_leader_;
  return leader_->IsCurrent() ? absl::OkStatus() : NotLeadingError();
}

void Admission::Lead(std::shared_ptr<Leader> leader) {
  const MutexLock lock(mutex_);
  leader_ = std::move(leader);
  for (darpc::Connection* connection : open_)
    connection->Close(absl::UnavailableError("this NameNode has become the leader"));
}

void Admission::StandBy(const absl::Status& why) {
  const MutexLock lock(mutex_);
  why_no_leader_ = why;
  if (std::exchange(leader_, nullptr) == nullptr) return;
  for (darpc::Connection* connection : open_) connection->Close(why);
}

}  // namespace namenode
