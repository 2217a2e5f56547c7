#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "cache.darpc.h"
#include "shard.h"

namespace cache {

// Each core owns a shard of the keys, so nothing is locked.
class Cache final : public CacheRpc::Service {
 public:
  explicit Cache(int cores) : shards_(cores) {}

  absl::Status Get(darpc::Context& context, const GetRequest& request, GetReply& reply) override {
    return OnOwner(context, request.key(), [&](const darpc::Core& /*owner*/, Shard& shard) {
      const auto found = shard.find(request.key());
      if (found != shard.end()) reply.set_value(found->second.value);
    });
  }

  absl::Status Put(darpc::Context& context, const PutRequest& request,
                   PutReply& /*reply*/) override {
    return OnOwner(context, request.key(), [&](const darpc::Core& owner, Shard& shard) {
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

  // Answers at once if the client has come to the right core, and by way of that core if not.
  template <typename Work>
  absl::Status OnOwner(darpc::Context& context, const std::string& key, Work work) {
    const darpc::Core& owner = context.cores()[ShardOf(key, shards_.size())];
    const auto run = [work, &owner, &shard = shards_[owner.index()]] { work(owner, shard); };
    if (!owner.IsCurrent()) return context.AnswerWith(owner.Run(run));
    run();
    return absl::OkStatus();
  }

  std::vector<Shard> shards_;
};

}  // namespace cache
