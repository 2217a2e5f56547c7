#include "services/namenode/datanode/membership.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/memory/memory.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "services/namenode/common/identity.h"
#include "services/namenode/common/leader_finder.h"
#include "services/namenode/common/messages.h"
#include "services/namenode/datanode/scrubber.h"
#include "src/program/address_scope.h"
#include "src/program/printable.h"

namespace namenode {
namespace {

// The channel backs off by the same amounts between attempts to connect, so the two delays add up
// to at most 500 ms.
constexpr absl::Duration kMinPause = absl::Milliseconds(10);
constexpr absl::Duration kMaxPause = absl::Milliseconds(250);

constexpr darpc::CallOptions kRegistryCall = {.timeout = absl::Seconds(10)};

// This bounds the wait for blocks to be freed, so that a slow block does not delay the rest.
constexpr absl::Duration kFreeTimeout = absl::Milliseconds(50);

std::vector<BlockId> AsBlockIds(const google::protobuf::RepeatedField<uint64_t>& raw) {
  std::vector<BlockId> ids;
  ids.reserve(raw.size());
  for (const uint64_t id : raw) ids.push_back(BlockId{id});
  return ids;
}

absl::Status CheckAdvertised(const std::string& text) {
  const absl::StatusOr<DatanodeAddress> address = DatanodeAddress::Parse(text);
  if (address.ok() && !address->is_wildcard()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("--advertise: ", address.ok() ? "clients cannot connect to a wildcard"
                                                 : address.status().message()));
}

// If the NameNode is on another machine, then clients are too, and must be able to connect.
absl::Status CheckReachable(const DatanodeAddress& listening, const DatanodeAddress& advertised) {
  const auto unreachable = [](const DatanodeAddress& address, const char* option) {
    return absl::FailedPreconditionError(
        absl::StrCat("it is on another machine, from which nobody can reach ", address.ToString(),
                     "; give ", option, " an address that this machine has on the network"));
  };
  if (darpc::program::ScopeOf(listening.ToString()) == darpc::program::AddressScope::kThisHost) {
    return unreachable(listening, "--listen");
  }
  return advertised.is_local_only() ? unreachable(advertised, "--advertise") : absl::OkStatus();
}

absl::Status DivergedError(const HeartbeatReply& reply) {
  if (reply.divergence() == DIVERGENCE_HISTORY && reply.discardable().blocks() == 0) {
    return absl::FailedPreconditionError(
        "this datanode has worked for another copy of its store, which may be older or newer; if "
        "this copy is the right one, run darpc-fs discard, which has no block to delete");
  }
  return absl::FailedPreconditionError(absl::StrCat(
      reply.divergence() == DIVERGENCE_NAMESPACE
          ? "it serves another namespace than the one of this datanode's blocks"
          : "it lacks changes that this datanode has seen, as an older copy of its store would",
      ", so the datanode deletes nothing; start the NameNode on the right store, or run "
      "darpc-fs discard to go on with this one"));
}

absl::Status NotInServiceError(const absl::Status& error, const std::string& namenode) {
  std::string text = absl::StrCat("not in service with the NameNode at ", namenode, ": ");
  if (absl::IsUnauthenticated(error) && absl::StrContains(error.message(), " key")) {
    absl::StrAppend(&text, "the keys do not match (UNAUTHENTICATED); check --key-file: ");
  }
  absl::StrAppend(&text, error.message());
  return {error.code(), darpc::program::Printable(text)};
}

}  // namespace

absl::StatusOr<std::unique_ptr<Membership>> Membership::Create(DataNodeOptions options) {
  if (options.host.empty()) options.host = ThisHostName();
  if (options.host.size() > kMaxHostBytes ||
      darpc::program::Printable(options.host) != options.host) {
    return absl::InvalidArgumentError(
        absl::StrCat("--host must be printable text of at most ", kMaxHostBytes, " bytes"));
  }
  if (!options.advertise.empty()) {
    if (absl::Status valid = CheckAdvertised(options.advertise); !valid.ok()) return valid;
  }
  Greeting greeting;
  greeting.set_host(options.host);
  greeting.set_is_datanode(true);
  darpc::ChannelOptions link = options.channel;
  link.greeting = greeting.SerializeAsString();
  link.lazy = true;
  link.mode = darpc::ClientMode::kShared;
  link.poller = nullptr;
  link.poll.mode = darpc::Polling::kBlocking;
  link.min_backoff = kMinPause;
  link.max_backoff = kMaxPause;
  PrepareToFindLeader(options.namenode, link);
  const absl::StatusOr<darpc::Channel> channel = darpc::Channel::Connect(options.namenode, link);
  if (!channel.ok()) {
    return absl::Status(channel.status().code(),
                        absl::StrCat("--namenode: ", channel.status().message()));
  }
  return absl::WrapUnique(new Membership(std::move(options), *channel));
}

Membership::Membership(DataNodeOptions options, const darpc::Channel& channel)
    : options_(std::move(options)), channel_(channel) {}

void Membership::Start(BlockStore& store, darpc::Server& server) {
  store_ = &store;
  server_ = &server;
  position_ = store.position();
  server.SetHealth(absl::UnavailableError("it has yet to register with the NameNode"));
  thread_ = std::thread([this] { Run(); });
}

bool Membership::AwaitInService(absl::Duration timeout) {
  const auto in_service = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return service_status_.has_value() && service_status_->ok();
  };
  const absl::Duration finite = std::min(timeout, absl::Hours(24 * 365));
  MutexLock lock(mutex_);
  changed_.wait_for(mutex_, absl::ToChronoNanoseconds(finite),
                    [&]()
                        ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return stopped_ || in_service(); });
  return !stopped_ && in_service();
}

void Membership::AwaitFirstAttempt() {
  MutexLock lock(mutex_);
  changed_.wait(mutex_, [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return stopped_ || service_status_.has_value();
  });
}

void Membership::Stop() {
  {
    const MutexLock lock(mutex_);
    stopped_ = true;
    changed_.notify_all();
  }
  channel_.Close();
  if (thread_.joinable()) thread_.join();
}

void Membership::Run() {
  const Scrubber scrubber(options_, *store_);
  repairer_.emplace(options_, *store_, channel_);
  absl::Duration pause = kMinPause;
  do {
    const absl::Status error = RunRegistration();
    repairer_->CancelAll();
    SavePosition();
    deletions_.Flush();
    if (channel_.state() == darpc::ChannelState::kClosed) break;
    if (error.ok()) continue;
    const bool was_in_service = SetServiceStatus(NotInServiceError(error, options_.namenode));
    pause = was_in_service ? kMinPause : std::min(2 * pause, kMaxPause);
  } while (Pause(pause));
  repairer_.reset();
  server_->SetHealth(absl::UnavailableError("it has left the NameNode"));
}

// A datanode whose storage has failed stops its heartbeats, so the NameNode takes it to be down.
absl::Status Membership::CheckStorage() {
  absl::Status status = store_->CheckStorage();
  if (status.ok()) return status;
  return absl::FailedPreconditionError(absl::StrCat("its storage has failed: ", status.message()));
}

absl::Status Membership::RunRegistration() {
  if (absl::Status sound = CheckStorage(); !sound.ok()) return sound;
  if (absl::Status registered = Register(); !registered.ok()) return registered;
  if (absl::Status sent = ReportAll(); !sent.ok()) return sent;

  BlockId reported = BlockId::kNone;
  auto last_report = std::chrono::steady_clock::now();
  HeartbeatRequest heartbeat;
  for (;;) {
    for (const BlockId id : store_->BadBlocks()) heartbeat.add_bad(Raw(id));
    const absl::StatusOr<HeartbeatReply> reply =
        registry_.Heartbeat(heartbeat, kRegistryCall).Get();
    if (!reply.ok()) return reply.status();
    if (reply->has_position()) UpdatePosition(FromMessage(reply->position()));
    UpdateServiceStatus(*reply);
    heartbeat = Free(*reply);
    for (const Repair& repair : reply->repairs()) repairer_->Add(namespace_id_, repair);
    if (reply->divergence() != DIVERGENCE_NONE &&
        store_->NamespaceOfBlocks() == NamespaceId::kNone) {
      return absl::OkStatus();  // A datanode without blocks may join any NameNode.
    }
    // The NameNode would ask for the same again at once.
    if (heartbeat.freed().empty() && !reply->to_free().empty()) Pause(kMinPause);

    const auto now = std::chrono::steady_clock::now();
    if (absl::FromChrono(now - last_report) < options_.report_interval) continue;
    last_report = now;
    if (absl::Status sound = CheckStorage(); !sound.ok()) return sound;
    SavePosition();
    if (const auto sent = Report(reported); !sent.ok()) return sent.status();
  }
}

absl::Status Membership::Register() {
  const absl::StatusOr<DatanodeAddress> address = AddressToAdvertise();
  if (!address.ok()) return address.status();
  RegisterRequest request;
  request.set_repairs_blocks(true);
  request.set_namespace_id(Raw(store_->NamespaceOfBlocks()));
  *request.mutable_position() = ToMessage(request.namespace_id() != 0 ? position_ : Position());
  Datanode& self = *request.mutable_datanode();
  self.set_id(Raw(store_->id()));
  self.set_address(address->ToString());
  self.set_storage_class(store_->storage_class());
  self.set_capacity(options_.capacity);
  self.set_host(options_.host);
  const absl::StatusOr<RegisterReply> reply = registry_.Register(request, kRegistryCall).Get();
  if (!reply.ok()) return reply.status();
  namespace_id_ = NamespaceId{reply->namespace_id()};
  namenode_keeps_history_ = reply->keeps_history();
  joined_as_ = absl::StrFormat("datanode %016x of namespace %016x, at %s", self.id(),
                               reply->namespace_id(), self.address());
  return JoinNamespace(request, *reply);
}

absl::Status Membership::JoinNamespace(const RegisterRequest& request, const RegisterReply& reply) {
  if (reply.namespace_id() == 0) return absl::InternalError("it names no namespace");
  if (request.namespace_id() == 0) {
    absl::Status joined = store_->Join(NamespaceId{reply.namespace_id()});
    if (joined.ok()) UpdatePosition(Position());
    return joined;
  }
  // A NameNode with a history reports any divergence in its heartbeat replies.
  if (reply.keeps_history()) return absl::OkStatus();
  if (position_ == Position()) return store_->Join(NamespaceId{reply.namespace_id()});
  return absl::FailedPreconditionError(
      "its store has an older format than the one that this datanode has worked for, so the "
      "datanode deletes nothing; upgrade the NameNode");
}

absl::StatusOr<DatanodeAddress> Membership::AddressToAdvertise() {
  const auto ping = NameNodeRpc::Stub(channel_).Ping(PingRequest(), kRegistryCall).Get();
  const std::optional<darpc::ConnectionInfo> connection = channel_.connection();
  if (!connection.has_value()) {
    return ping.ok() ? absl::UnavailableError("the connection has ended") : ping.status();
  }
  const std::string& namenode = connection->peer.host;

  const absl::StatusOr<DatanodeAddress> listening = DatanodeAddress::Parse(server_->address());
  absl::StatusOr<DatanodeAddress> address =
      options_.advertise.empty() ? listening : DatanodeAddress::Parse(options_.advertise);
  if (address.ok() && address->is_wildcard()) address = address->WithSourceAddressFor(namenode);
  if (!address.ok()) return address;
  if (address->port == 0) address->port = server_->port();
  if (IsThisMachine(namenode)) return address;
  const absl::Status reachable = CheckReachable(listening.value_or(*address), *address);
  return reachable.ok() ? address : reachable;
}

absl::Status Membership::ReportAll() {
  unproven_.clear();
  BlockId after = BlockId::kNone;
  do {
    const absl::StatusOr<std::vector<BlockId>> kept = Report(after);
    if (!kept.ok()) return kept.status();
    unproven_.insert(kept->begin(), kept->end());
  } while (after != BlockId::kNone);
  if (!unproven_.empty()) {
    options_.log(
        darpc::LogLevel::kWarning,
        absl::StrCat("it keeps the blocks that the NameNode does not know (", unproven_.size(),
                     "), since that release cannot prove them garbage; upgrade the NameNode"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<BlockId>> Membership::Report(BlockId& after) {
  const std::vector<StoredBlock> blocks = store_->BlocksAfter(after);
  after = blocks.size() == kMaxBlocksListed ? blocks.back().id : BlockId::kNone;
  if (blocks.empty()) return std::vector<BlockId>();
  ReportBlocksRequest request;
  for (const StoredBlock& block : blocks) {
    request.add_block_ids(Raw(block.id));
    request.add_bytes(block.bytes);
  }
  const auto reply = registry_.ReportBlocks(request, kRegistryCall).Get();
  if (!reply.ok()) return reply.status();
  if (!namenode_keeps_history_) return AsBlockIds(reply->garbage());
  Free(AsBlockIds(reply->garbage()),
       [this](StoredBlock block) { deletions_.Add(FREE_CAUSE_UNCOMMITTED, block.bytes); });
  return std::vector<BlockId>();
}

void Membership::UpdateServiceStatus(const HeartbeatReply& reply) {
  const bool has_diverged = reply.divergence() != DIVERGENCE_NONE;
  const bool has_orphans = !has_diverged && reply.discardable().blocks() > 0;
  if (!std::exchange(has_logged_orphans_, has_orphans) && has_orphans) {
    options_.log(darpc::LogLevel::kWarning, absl::StrCat("it keeps ", ToText(reply.discardable()),
                                                         " that no file has. ", kOrphansAdvice));
  }
  SetServiceStatus(has_diverged ? NotInServiceError(DivergedError(reply), options_.namenode)
                                : absl::OkStatus());
}

// A new run is saved at once. Within a run the position moves with every commit, so saving it waits
// for the next report.
void Membership::UpdatePosition(Position position) {
  if (std::exchange(position_, position).run != position.run) SavePosition();
}

HeartbeatRequest Membership::Free(const HeartbeatReply& reply) {
  HeartbeatRequest heartbeat;
  std::vector<BlockId> to_free;
  absl::flat_hash_map<BlockId, FreeCause> causes;
  for (int i = 0; i < reply.to_free_size(); ++i) {
    const BlockId id{reply.to_free(i)};
    unproven_.contains(id) ? heartbeat.add_freed(Raw(id)) : to_free.push_back(id);
    causes[id] = i < reply.causes_size() ? reply.causes(i) : FREE_CAUSE_REMOVED;
  }
  const auto note = [&](StoredBlock block) { deletions_.Add(causes[block.id], block.bytes); };
  for (const BlockId id : Free(to_free, note)) heartbeat.add_freed(Raw(id));
  deletions_.FlushIfDue();
  return heartbeat;
}

std::vector<BlockId> Membership::Free(std::span<const BlockId> blocks,
                                      BlockStore::OnDeleted deleted) {
  repairer_->Cancel(blocks);
  for (const BlockId id : blocks) store_->SetBad(id, false);
  return store_->Free(blocks, kFreeTimeout, deleted);
}

bool Membership::SetServiceStatus(const absl::Status& status) {
  MutexLock lock(mutex_);
  const std::optional<absl::Status> before = service_status_;
  lock.Unlock();
  if (before == status) return status.ok();
  server_->SetHealth(status);
  if (status.ok()) {
    options_.log(darpc::LogLevel::kInfo, absl::StrCat("in service as ", joined_as_));
  } else if (!before.has_value() || before->code() != status.code() ||
             absl::IsFailedPrecondition(status)) {
    // The text of a failure to connect keeps changing, but each refusal is news.
    options_.log(darpc::LogLevel::kWarning,
                 absl::StrCat(status.message(), "; it keeps its blocks, and keeps trying"));
  }
  lock.Lock();
  service_status_ = status;
  changed_.notify_all();
  return before.has_value() && before->ok();
}

bool Membership::Pause(absl::Duration duration) {
  MutexLock lock(mutex_);
  return !changed_.wait_for(mutex_, absl::ToChronoNanoseconds(duration),
                            [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return stopped_; });
}

}  // namespace namenode
