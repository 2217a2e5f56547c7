#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "src/loop/loop.h"
#include "src/protocol/memory_budget.h"
#include "src/protocol/traffic.h"
#include "src/transport/common/link.h"

namespace darpc::internal {

// What every endpoint has, on either side and in either protocol: a Link on a Loop, and the limits
// on its messages. Only the Loop's holder may call it.
class EndpointBase : protected LinkObserver, protected Flushable {
 public:
  struct Limits {
    size_t max_message_size;
    size_t quota;  // It bounds the bytes of large messages in each direction.
    std::shared_ptr<MemoryAccount> account = nullptr;
  };

  Loop& loop() const { return loop_; }
  Link& link() const { return *link_; }
  const LinkInfo& link_info() const { return link_->info(); }
  size_t max_message_size() const { return max_message_size_; }

  // Counts the memory that the connection holds. It is null on a client.
  const std::shared_ptr<MemoryAccount>& account() const { return account_; }

  // Any thread may read the counts.
  const Traffic& traffic() const { return traffic_; }

  // Transfers count in `traffic`, unless the owner supplies counters that outlast the connection.
  BulkBytes& bulk_bytes() const { return *bulk_bytes_; }
  void CountBulkBytesIn(BulkBytes& counters) { bulk_bytes_ = &counters; }

  // Sends what can be sent at once, then closes. The owner hears of the end in a later round.
  virtual void Abort(absl::Status why) = 0;

 protected:
  EndpointBase(Loop& loop, std::unique_ptr<Link> link, const Limits& limits)
      : loop_(loop),
        link_(std::move(link)),
        max_message_size_(limits.max_message_size),
        account_(limits.account) {}
  ~EndpointBase() = default;

  absl::Status StartLink() { return link_->Start(*this); }

  Loop& loop_;
  const std::unique_ptr<Link> link_;
  size_t max_message_size_;
  const std::shared_ptr<MemoryAccount> account_;
  Traffic traffic_;
  BulkBytes* bulk_bytes_ = &traffic_.bulk_bytes;
};

}  // namespace darpc::internal
