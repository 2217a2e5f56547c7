#pragma once

#include <functional>
#include <string>
#include <utility>

#include "cache.darpc.h"
#include "shard.h"

namespace cache {

// One server of the cache. Each of its cores owns a shard of the keys, so nothing is locked. A
// value never changes once it is stored, so a client can read it while others replace or evict it.
class Cache final : public CacheRpc::Service {
 public:
  static constexpr size_t kLargestValue = size_t{8} << 20;
  static constexpr absl::Duration kTerm = absl::Seconds(30);

  absl::Status Put(darpc::Context& context, const PutRequest& request,
                   PutReply& /*reply*/) override {
    if (context.attachments().size() != 1 || context.attachments()[0].size() > kLargestValue) {
      co_return absl::InvalidArgumentError("Put takes one attachment of at most 8 MiB");
    }
    const darpc::Region& source = context.attachments()[0];
    const absl::StatusOr<darpc::Buffer> value = darpc::Buffer::Allocate(source.size());
    if (!value.ok()) co_return value.status();
    if (absl::Status read = co_await source.Read(0, *value); !read.ok()) co_return read;

    const darpc::Core& owner = OwnerOf(request.key(), context);
    const auto store = [&] { Store(owner, request, *value); };
    co_return co_await owner.Run(store);
  }

  // The grant keeps the value alive until the client drops its Region. If the reply is lost, or the
  // client hangs, the term ends the grant.
  absl::Status Get(darpc::Context& context, const GetRequest& request, GetReply& reply) override {
    const darpc::Core& owner = OwnerOf(request.key(), context);
    const auto find = [&] { return shards_[owner].Get(request.key()); };
    const absl::StatusOr<darpc::Buffer> value = co_await owner.Run(find);
    if (!value.ok()) co_return value.status();

    absl::StatusOr<darpc::Grant> grant =
        context.connection().GrantAccess(*value, darpc::Access::kRead, kTerm);
    if (!grant.ok()) co_return grant.status();
    reply.set_handle(grant->handle());
    grant->Detach();
    co_return absl::OkStatus();
  }

 private:
  static const darpc::Core& OwnerOf(const std::string& key, const darpc::Context& context) {
    return context.cores()[std::hash<std::string>()(key) % context.cores().size()];
  }

  void Store(const darpc::Core& owner, const PutRequest& request, const darpc::Buffer& value) {
    Shard& shard = shards_[owner];
    darpc::Future<> expiry;
    if (request.ttl_seconds() > 0) {
      expiry = owner.RunAfter(absl::Seconds(request.ttl_seconds()),
                              [&shard, key = request.key()] { shard.Erase(key); });
    }
    shard.Put(request.key(), value, std::move(expiry));
  }

  darpc::PerCore<Shard> shards_;
};

}  // namespace cache
