// Keeps a list of servers in etcd. Each server has a key that lives as long as its lease.
#pragma once

#include <optional>
#include <string>

#include "absl/time/clock.h"
#include "etcd.darpc.h"

namespace registry {

// The keys lie in this range. '0' is the character after '/'.
inline constexpr char kFirstKey[] = "/greeters/";
inline constexpr char kEndOfKeys[] = "/greeters0";

inline constexpr int kLeaseSeconds = 3;

inline absl::StatusOr<darpc::Channel> ConnectToEtcd(const std::string& addresses) {
  return darpc::Channel::Connect(addresses, {.default_timeout = absl::Seconds(10)});
}

// Lists `address`, and renews its lease until something fails.
inline absl::Status StayListed(const darpc::Channel& etcd, const std::string& address) {
  const etcdserverpb::LeaseRpc::Stub leases(etcd);
  etcdserverpb::LeaseGrantRequest grant;
  grant.set_ttl(kLeaseSeconds);
  const auto lease = leases.LeaseGrant(grant).Get();
  if (!lease.ok()) return lease.status();

  etcdserverpb::PutRequest put;
  put.set_key(kFirstKey + address);
  put.set_value(address);
  put.set_lease(lease->id());
  if (const auto done = etcdserverpb::KVRpc::Stub(etcd).Put(put).Get(); !done.ok())
    return done.status();

  etcdserverpb::LeaseKeepAliveRequest renewal;
  renewal.set_id(lease->id());
  for (auto stream = leases.LeaseKeepAlive();; absl::SleepFor(absl::Seconds(kLeaseSeconds) / 3)) {
    if (absl::Status sent = stream.Write(renewal).Get(); !sent.ok()) return sent;
    const auto renewed = stream.Read().Get();
    if (!renewed.ok()) return renewed.status();
    if (!renewed->has_value() || (*renewed)->ttl() <= 0)
      return absl::AbortedError("the lease has expired");
  }
}

// Follows the list of servers.
class ServerList {
 public:
  explicit ServerList(const darpc::Channel& etcd) : etcd_(etcd) {}

  // Returns the addresses with commas between them. The first call, and the first after an error,
  // return at once. The others wait for a change.
  absl::StatusOr<std::string> Next() {
    const absl::Status changed = AwaitChange();
    absl::StatusOr<std::string> list = changed.ok() ? Read() : changed;
    if (!list.ok()) watch_.reset();
    return list;
  }

 private:
  // etcd confirms a new watch with a response, so the list is read only once no change can be
  // missed.
  absl::Status AwaitChange() {
    if (!watch_.has_value()) {
      etcdserverpb::WatchRequest request;
      request.mutable_create_request()->set_key(kFirstKey);
      request.mutable_create_request()->set_range_end(kEndOfKeys);
      watch_ = etcdserverpb::WatchRpc::Stub(etcd_).Watch();
      if (absl::Status sent = watch_->Write(request).Get(); !sent.ok()) return sent;
    }
    const auto response = watch_->Read().Get();
    if (!response.ok()) return response.status();
    const bool goes_on = response->has_value() && !(*response)->canceled();
    return goes_on ? absl::OkStatus() : absl::AbortedError("etcd has ended the watch");
  }

  absl::StatusOr<std::string> Read() const {
    etcdserverpb::RangeRequest request;
    request.set_key(kFirstKey);
    request.set_range_end(kEndOfKeys);
    const auto range = etcdserverpb::KVRpc::Stub(etcd_).Range(request).Get();
    if (!range.ok()) return range.status();
    std::string list;
    for (const etcdserverpb::KeyValue& entry : range->kvs())
      list += (list.empty() ? "" : ",") + entry.value();
    return list;
  }

  darpc::Channel etcd_;
  std::optional<darpc::ClientReaderWriter<etcdserverpb::WatchRequest, etcdserverpb::WatchResponse>>
      watch_;
};

}  // namespace registry
