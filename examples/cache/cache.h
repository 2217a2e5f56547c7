#pragma once

#include <string>
#include <unordered_map>

#include "cache.darpc.h"
#include "shard.h"

namespace cache {

// Each core owns a shard of the keys, so nothing is locked. A call that arrives on another core is
// passed to the key's owner.
class Cache final : public CacheRpc::Service {
 public:
  absl::Status Get(darpc::Context& context, const GetRequest& request, GetReply& reply) override {
    const darpc::Core& owner = OwnerOf(request.key(), context);
    return context.AnswerOn(owner, [&] {
      const auto found = shards_[owner].find(request.key());
      if (found != shards_[owner].end()) reply.set_value(found->second.value);
    });
  }

  absl::Status Put(darpc::Context& context, const PutRequest& request,
                   PutReply& /*reply*/) override {
    const darpc::Core& owner = OwnerOf(request.key(), context);
    return context.AnswerOn(owner, [&] {
      Shard& shard = shards_[owner];
      Entry& entry = shard[request.key()] = {request.value()};
      if (request.ttl_seconds() == 0) return;
      entry.expiry = owner.RunAfter(absl::Seconds(request.ttl_seconds()),
                                    [&shard, key = request.key()] { shard.erase(key); });
    });
  }

 private:
  struct Entry {
    std::string value;
    darpc::Future<> expiry = {};  // Overwriting the entry cancels it.
  };
  using Shard = std::unordered_map<std::string, Entry>;

  static const darpc::Core& OwnerOf(const std::string& key, const darpc::Context& context) {
    return context.cores()[ShardOf(key, context.cores().size())];
  }

  darpc::PerCore<Shard> shards_;
};

}  // namespace cache
