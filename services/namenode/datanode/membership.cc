#include "services/namenode/datanode/membership.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "services/namenode/identity.h"
#include "tools/program/printable.h"

namespace namenode {
namespace {

// The channel pauses as long between its tries to connect, so the two add up to at most 500 ms.
constexpr absl::Duration kShortestPause = absl::Milliseconds(10);
constexpr absl::Duration kLongestPause = absl::Milliseconds(250);

constexpr darpc::CallOptions kRegistryCall = {.timeout = absl::Seconds(10)};

// How long freeing may take. In service, a block that is slow to go must not hold up the rest.
constexpr absl::Duration kPatienceBeforeService = absl::Seconds(5);
constexpr absl::Duration kPatienceInService = absl::Milliseconds(50);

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

absl::Status Explain(const absl::Status& error, const std::string& namenode) {
  std::string text = absl::StrCat("not in service with the NameNode at ", namenode, ": ");
  if (absl::IsUnauthenticated(error)) {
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
    if (absl::Status sound = CheckAdvertised(options.advertise); !sound.ok()) return sound;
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
  link.min_backoff = kShortestPause;
  link.max_backoff = kLongestPause;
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
  server.SetHealth(absl::UnavailableError("it has yet to register with the NameNode"));
  thread_ = std::thread([this] { Run(); });
}

bool Membership::AwaitInService(absl::Duration timeout) {
  const auto in_service = [this] { return standing_.has_value() && standing_->ok(); };
  const absl::Duration finite = std::min(timeout, absl::Hours(24 * 365));
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, absl::ToChronoNanoseconds(finite),
                    [&] { return stopped_ || in_service(); });
  return !stopped_ && in_service();
}

void Membership::AwaitFirstTry() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return stopped_ || standing_.has_value(); });
}

void Membership::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
    changed_.notify_all();
  }
  channel_.Close();
  if (thread_.joinable()) thread_.join();
}

// The thread.

void Membership::Run() {
  absl::Duration pause = kShortestPause;
  do {
    const absl::Status error = Attend();
    if (channel_.state() == darpc::ChannelState::kClosed) break;
    const bool was_in_service = SetStanding(Explain(error, options_.namenode));
    pause = was_in_service ? kShortestPause : std::min(2 * pause, kLongestPause);
  } while (Pause(pause));
  server_->SetHealth(absl::UnavailableError("it has left the NameNode"));
}

absl::Status Membership::Attend() {
  if (absl::Status registered = Register(); !registered.ok()) return registered;
  BlockId reported = BlockId::kNone;
  do {
    if (absl::Status sent = Report(reported, kPatienceBeforeService); !sent.ok()) return sent;
  } while (reported != BlockId::kNone);

  auto last_report = std::chrono::steady_clock::now();
  HeartbeatRequest heartbeat;
  for (;;) {
    const absl::StatusOr<HeartbeatReply> reply =
        registry_.Heartbeat(heartbeat, kRegistryCall).Get();
    if (!reply.ok()) return reply.status();
    SetStanding(absl::OkStatus());

    heartbeat.Clear();
    for (const BlockId id : store_->Free(AsBlockIds(reply->to_free()), kPatienceInService)) {
      heartbeat.add_freed(Raw(id));
    }
    // The NameNode would ask for the same again at once.
    if (heartbeat.freed().empty() && !reply->to_free().empty()) Pause(kShortestPause);

    const auto now = std::chrono::steady_clock::now();
    if (absl::FromChrono(now - last_report) < options_.report_interval) continue;
    last_report = now;
    if (absl::Status sent = Report(reported, kPatienceInService); !sent.ok()) return sent;
  }
}

absl::Status Membership::Register() {
  const absl::StatusOr<DatanodeAddress> address = AddressToAdvertise();
  if (!address.ok()) return address.status();
  RegisterRequest request;
  request.set_namespace_id(Raw(store_->NamespaceToKeep()));
  Datanode& self = *request.mutable_datanode();
  self.set_id(Raw(store_->id()));
  self.set_address(address->ToString());
  self.set_storage_class(store_->storage_class());
  self.set_capacity(options_.capacity);
  self.set_host(options_.host);
  const absl::StatusOr<RegisterReply> reply = registry_.Register(request, kRegistryCall).Get();
  if (!reply.ok()) return reply.status();
  if (reply->namespace_id() == 0) return absl::InternalError("it names no namespace");
  joined_as_ = absl::StrFormat("datanode %016x of namespace %016x, at %s", self.id(),
                               reply->namespace_id(), self.address());
  return store_->Join(NamespaceId{reply->namespace_id()});
}

absl::StatusOr<DatanodeAddress> Membership::AddressToAdvertise() {
  absl::StatusOr<DatanodeAddress> address =
      DatanodeAddress::Parse(options_.advertise.empty() ? server_->address() : options_.advertise);
  if (!address.ok()) return address;
  if (address->port == 0) address->port = server_->port();
  if (!address->is_wildcard()) return address;

  const auto connected = NameNodeRpc::Stub(channel_).Ping(PingRequest(), kRegistryCall).Get();
  if (!connected.ok()) return connected.status();
  const std::optional<darpc::ConnectionInfo> connection = channel_.connection();
  if (!connection.has_value()) return absl::UnavailableError("the connection has ended");
  return address->Facing(connection->peer.host);
}

absl::Status Membership::Report(BlockId& after, absl::Duration patience) {
  const std::vector<BlockId> ids = store_->IdsAfter(after);
  after = ids.size() == kMaxBlocksListed ? ids.back() : BlockId::kNone;
  if (ids.empty()) return absl::OkStatus();
  ReportBlocksRequest request;
  for (const BlockId id : ids) request.add_block_ids(Raw(id));
  const auto reply = registry_.ReportBlocks(request, kRegistryCall).Get();
  if (reply.ok()) store_->Free(AsBlockIds(reply->garbage()), patience);
  return reply.status();
}

bool Membership::SetStanding(const absl::Status& standing) {
  // Only this thread changes it, so it reads without the lock.
  const std::optional<absl::Status> before = standing_;
  if (before == standing) return standing.ok();
  server_->SetHealth(standing);
  if (standing.ok()) {
    options_.log(darpc::LogLevel::kInfo, absl::StrCat("in service as ", joined_as_));
  } else if (!before.has_value() || before->code() != standing.code()) {
    options_.log(darpc::LogLevel::kWarning,
                 absl::StrCat(standing.message(), "; it keeps its blocks, and keeps trying"));
  }
  const std::lock_guard lock(mutex_);
  standing_ = standing;
  changed_.notify_all();
  return before.has_value() && before->ok();
}

bool Membership::Pause(absl::Duration duration) {
  std::unique_lock lock(mutex_);
  return !changed_.wait_for(lock, absl::ToChronoNanoseconds(duration), [this] { return stopped_; });
}

}  // namespace namenode
