#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "darpc/channel.h"
#include "src/base/address.h"
#include "src/loop/loop.h"

namespace darpc::internal {

// What the application has asked a channel to connect to.
struct ChannelTarget {
  // Checks `text` against the options. It is left unread if they have a resolver.
  static absl::StatusOr<ChannelTarget> Parse(std::string_view text, const ChannelOptions& options);

  // Returns a copy with a later list of addresses, which may be empty.
  absl::StatusOr<ChannelTarget> WithAddresses(std::string_view list,
                                              const ChannelOptions& options) const;

  std::string text;
  std::vector<Address> addresses = {};
  std::shared_ptr<TlsContext> tls = {};
};

// Keeps a channel's list of servers up to date. It asks the resolver and looks names up, on a
// thread of their own because both may block. It belongs to the holder of `loop`.
class Discovery {
 public:
  // `on_change` runs whenever the servers, `complete` or `failure` may have changed.
  Discovery(Loop& loop, ChannelTarget target, const ChannelOptions& options, bool looks_up_names,
            Closure on_change);

  void Start();
  void Stop();
  void SetAddresses(std::vector<Address> addresses);

  // Brings the next lookup forward, because a server cannot be reached.
  void LookUpSoon();

  // A name with several IP addresses gives a server for each.
  std::vector<Address> Servers() const;

  // Says whether the first lookup has ended, or is not needed.
  bool complete() const { return complete_; }

  // Says why the resolver has given no list, or else is OK.
  const absl::Status& failure() const { return failure_; }

 private:
  using IpsOfNames = std::map<std::string, std::vector<std::string>>;

  struct Lookup {
    absl::StatusOr<ChannelTarget> target;
    IpsOfNames ips;
  };

  static Lookup RunLookup(const ChannelTarget& target, const ChannelOptions& options,
                          IpsOfNames earlier);
  bool needs_lookups() const;
  void StartLookup();
  void OnTimer();
  void OnLookup(Lookup lookup);
  void OnFailure(const absl::Status& why);

  Loop& loop_;
  ChannelTarget target_;
  const std::shared_ptr<const ChannelOptions> options_;
  const bool looks_up_names_;
  Closure on_change_;
  IpsOfNames ips_;
  bool complete_ = false;
  absl::Status failure_;
  TimePoint started_at_;

  // This is set while a lookup runs. Resetting it discards the result.
  std::shared_ptr<Discovery*> awaited_;
  bool lookup_is_stale_ = false;        // The addresses have changed since it began.
  Timer timer_{[this] { OnTimer(); }};  // It ends a lookup's time, or the pause before the next.
};

}  // namespace darpc::internal
