#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "cache.darpc.h"

namespace cache {

// A client of the cache. Its channel finds the server of each key.
//
// When servers come and go, some keys move and their values are missed. A key that moves away and
// back may find an older value, so give a TTL to values that change.
class Client {
 public:
  explicit Client(const darpc::Channel& channel) : channel_(channel), stub_(channel) {}

  darpc::Future<PutReply> Put(std::string_view key, const darpc::Buffer& value,
                              uint32_t ttl_seconds = 0) const {
    PutRequest request;
    request.set_key(std::string(key));
    request.set_ttl_seconds(ttl_seconds);
    const darpc::Attachment attachments[] = {{value, darpc::Access::kRead}};
    return stub_.Put(request, {.attachments = attachments, .routing_key = key});
  }

  // The Client must outlive the Task. On rdma, the server's CPU takes no part in the read.
  darpc::Task<darpc::Buffer> Get(std::string_view key, absl::Duration read_timeout) const {
    GetRequest request;
    request.set_key(std::string(key));
    const absl::StatusOr<GetReply> reply = co_await stub_.Get(request, {.routing_key = key});
    if (!reply.ok()) co_return reply.status();
    const absl::StatusOr<darpc::Region> region = darpc::Region::Open(channel_, reply->handle());
    if (!region.ok()) co_return region.status();
    const absl::StatusOr<darpc::Buffer> value = darpc::Buffer::Allocate(region->size());
    if (!value.ok()) co_return value.status();
    if (absl::Status read = co_await region->Read(0, *value, read_timeout); !read.ok())
      co_return read;
    co_return *value;
  }

 private:
  darpc::Channel channel_;
  CacheRpc::Stub stub_;
};

}  // namespace cache
