#include "src/client/discovery.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "src/base/blocking_pool.h"
#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/base/random.h"
#include "src/base/socket_address.h"
#include "src/client/check_options.h"
#include "src/transport/common/tls_context.h"

namespace darpc::internal {
namespace {

constexpr absl::Duration kShortestLookupGap = absl::Seconds(1);

bool IsName(const Address& address) {
  return !SocketAddress::FromLiteral(address.host, 0).has_value();
}

// One address of each family is taken for one server, which a Dial reaches by either. The result is
// then empty. Otherwise it is sorted, so that failover does not follow the rotation of DNS records.
std::vector<std::string> IpsOfSeveralServers(const std::vector<SocketAddress>& found) {
  const auto ipv6 = std::ranges::count_if(found, &SocketAddress::is_ipv6);
  std::vector<std::string> ips;
  if (ipv6 <= 1 && std::ssize(found) - ipv6 <= 1) return ips;
  std::ranges::transform(found, std::back_inserter(ips), &SocketAddress::host);
  std::ranges::sort(ips);
  return ips;
}

// A lookup may outlast its channel, so it must not keep the application's other callbacks alive.
ChannelOptions OptionsForLookups(const ChannelOptions& all) {
  return {.connect_timeout = all.connect_timeout,
          .transports = all.transports,
          .key = all.key,
          .tls = all.tls,
          .token = all.token,
          .resolver = all.resolver,
          .resolve_interval = all.resolve_interval};
}

absl::StatusOr<ChannelTarget> AskResolver(const ChannelTarget& target,
                                          const ChannelOptions& options) {
  try {
    const absl::StatusOr<std::vector<std::string>> list = options.resolver(target.text);
    DARPC_RETURN_IF_ERROR(list.status());
    return target.WithAddresses(absl::StrJoin(*list, ","), options);
  } catch (...) {
    return ExceptionStatus("the resolver");
  }
}

absl::StatusOr<ChannelTarget> AddAddresses(ChannelTarget target, std::string_view list,
                                           const ChannelOptions& options) {
  absl::StatusOr<std::vector<Address>> parsed = ParseClientAddresses(list);
  DARPC_RETURN_IF_ERROR(parsed.status());
  DARPC_RETURN_IF_ERROR(CheckCredentials(options, *parsed));
  for (Address& address : *parsed) {
    address.tls = target.tls;
    DARPC_RETURN_IF_ERROR(address.RestrictTo(options.transports));
  }
  target.addresses = *std::move(parsed);
  return target;
}

}  // namespace

absl::StatusOr<ChannelTarget> ChannelTarget::Parse(std::string_view text,
                                                   const ChannelOptions& options) {
  if (!options.resolver) DARPC_RETURN_IF_ERROR(ParseClientAddresses(text).status());
  DARPC_RETURN_IF_ERROR(CheckOptions(options));
  absl::StatusOr<std::shared_ptr<TlsContext>> tls = nullptr;
  if (options.tls.has_value()) tls = TlsContext::Create(*options.tls);
  DARPC_RETURN_IF_ERROR(tls.status());
  const ChannelTarget target = {.text = std::string(text), .tls = *tls};
  return options.resolver ? target : AddAddresses(target, text, options);
}

absl::StatusOr<ChannelTarget> ChannelTarget::WithAddresses(std::string_view list,
                                                           const ChannelOptions& options) const {
  absl::StatusOr<ChannelTarget> target = ChannelTarget{.text = text, .tls = tls};
  if (!list.empty()) target = AddAddresses(*target, list, options);
  if (!target.ok() || tls == nullptr || !options.transports.empty()) return target;

  // The list may come from a registry, which must not be able to switch the encryption off.
  for (const Address& address : target->addresses) {
    if (address.Allows(Transport::kTcp)) continue;
    return absl::InvalidArgumentError(
        Cat(address.ToString(),
            " would not be encrypted; to allow that beside tls, name its scheme in transports"));
  }
  return target;
}

Discovery::Discovery(Loop& loop, ChannelTarget target, const ChannelOptions& options,
                     bool looks_up_names, Closure on_change)
    : loop_(loop),
      target_(std::move(target)),
      options_(std::make_shared<const ChannelOptions>(OptionsForLookups(options))),
      looks_up_names_(looks_up_names),
      on_change_(std::move(on_change)) {}

bool Discovery::needs_lookups() const {
  return options_->resolver || (looks_up_names_ && std::ranges::any_of(target_.addresses, IsName));
}

void Discovery::Start() {
  if (needs_lookups()) {
    StartLookup();
  } else {
    complete_ = true;
  }
  on_change_();
}

void Discovery::Stop() {
  awaited_ = nullptr;
  timer_.Stop();
}

void Discovery::SetAddresses(std::vector<Address> addresses) {
  target_.addresses = std::move(addresses);
  lookup_is_stale_ = awaited_ != nullptr;
  if (lookup_is_stale_) return on_change_();
  timer_.Stop();
  Start();
}

void Discovery::LookUpSoon() {
  if (awaited_ != nullptr || !timer_.is_set()) return;
  loop_.SetTimer(timer_, std::min(timer_.when(), After(started_at_, kShortestLookupGap)));
}

std::vector<Address> Discovery::Servers() const {
  std::vector<Address> servers;
  for (const Address& address : target_.addresses) {
    const auto found = ips_.find(address.host);
    if (found == ips_.end() || found->second.empty()) {
      servers.push_back(address);
    } else {
      for (const std::string& ip : found->second) {
        servers.emplace_back(address).ip = ip;
        servers.back().is_only_ip = found->second.size() == 1;
      }
    }
  }
  return servers;
}

// Lookups.

// A lookup that outlasts its time still counts when it ends, and no other starts before then.
void Discovery::OnTimer() {
  if (awaited_ == nullptr) return StartLookup();
  if (options_->resolver) {
    OnFailure(
        WithCause(ConnectFailure::kTimedOut,
                  absl::DeadlineExceededError(
                      Cat("no answer within ", absl::FormatDuration(options_->connect_timeout)))));
  }
  complete_ = true;
  on_change_();
}

void Discovery::StartLookup() {
  started_at_ = loop_.clock().Now();
  awaited_ = std::make_shared<Discovery*>(this);
  loop_.SetTimer(timer_, After(started_at_, options_->connect_timeout));
  const auto run = [awaited = std::weak_ptr(awaited_), loop = loop_.weak_from_this(),
                    target = target_, options = options_, ips = ips_] {
    Lookup lookup = RunLookup(target, *options, ips);
    const std::shared_ptr<Loop> alive = loop.lock();
    if (alive == nullptr) return;
    alive->Post([awaited, lookup = std::move(lookup)]() mutable {
      if (const std::shared_ptr<Discovery*> self = awaited.lock())
        (*self)->OnLookup(std::move(lookup));
    });
  };
  if (const absl::Status started = RunBlocking(run); !started.ok()) {
    OnLookup({options_->resolver ? absl::StatusOr<ChannelTarget>(started) : target_, ips_});
  }
}

// A name that cannot be looked up keeps its earlier servers. If it has none, dialling it fails.
Discovery::Lookup Discovery::RunLookup(const ChannelTarget& target, const ChannelOptions& options,
                                       IpsOfNames earlier) {
  Lookup lookup = {options.resolver ? AskResolver(target, options) : target, {}};
  if (!lookup.target.ok()) return lookup;
  for (const Address& address : lookup.target->addresses) {
    if (lookup.ips.contains(address.host) || !IsName(address)) continue;
    const auto found = SocketAddress::Resolve(address.host, 0);
    std::vector<std::string>& ips = lookup.ips[address.host] = std::move(earlier[address.host]);
    if (!found.ok()) continue;
    // A name that has had several servers keeps listing them by IP address, so that the last one
    // keeps its connection.
    const bool listed_by_ip = !ips.empty();
    ips = listed_by_ip && found->size() == 1 ? std::vector{found->front().host()}
                                             : IpsOfSeveralServers(*found);
  }
  return lookup;
}

void Discovery::OnLookup(Lookup lookup) {
  Stop();
  if (std::exchange(lookup_is_stale_, false)) {
    ips_ = std::move(lookup.ips);
    return Start();
  }
  complete_ = true;
  if (lookup.target.ok()) {
    target_ = *std::move(lookup.target);
    ips_ = std::move(lookup.ips);
    failure_ = absl::OkStatus();
  } else {
    OnFailure(lookup.target.status());
  }
  loop_.SetTimer(timer_, loop_.clock().Now() + Jittered(options_->resolve_interval));
  on_change_();
}

// It logs only the first of a run of failures, and only if no caller is told of it.
void Discovery::OnFailure(const absl::Status& why) {
  const bool is_first = failure_.ok();
  failure_ = Prefixed(Cat("the resolver failed for ", target_.text), why);
  if (!ConnectFailureOf(failure_).has_value())
    failure_ = WithCause(ConnectFailure::kNameNotFound, failure_);
  if (is_first && !target_.addresses.empty())
    Log(LogLevel::kWarning, Cat(failure_.message(), "; keeping the servers"));
}

}  // namespace darpc::internal
