#include "services/namenode/service.h"

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>

#include "services/namenode/protocol.h"

namespace namenode {
namespace {

// Bounds on what a ListReply takes beside its entries' own bytes.
constexpr size_t kEntryFramingBytes = 3;  // A tag and a length.
constexpr size_t kMoreFlagBytes = 2;

absl::Status Answer(absl::StatusOr<Attributes> result, Attributes& reply) {
  if (!result.ok()) return result.status();
  reply = *std::move(result);
  return absl::OkStatus();
}

}  // namespace

absl::Status NameNodeService::Mkdir(darpc::Context& /*context*/, const MkdirRequest& request,
                                    Attributes& reply) {
  return Answer(tree_.Mkdir(request.path(), request.parents()), reply);
}

absl::Status NameNodeService::Create(darpc::Context& /*context*/, const CreateRequest& request,
                                     Attributes& reply) {
  return Answer(tree_.Create(request.path(), request.touch()), reply);
}

absl::Status NameNodeService::Stat(darpc::Context& /*context*/, const StatRequest& request,
                                   Attributes& reply) {
  return Answer(tree_.Stat(request.path()), reply);
}

absl::Status NameNodeService::List(darpc::Context& /*context*/, const ListRequest& request,
                                   ListReply& reply) {
  const size_t budget = request.max_bytes() == 0
                            ? kDefaultPageBytes
                            : std::min<size_t>(request.max_bytes(), kMaxPageBytes);
  size_t used = kMoreFlagBytes;
  const auto add = [&](std::string_view name, const Attributes& attributes) {
    Entry& entry = *reply.add_entries();
    entry.mutable_name()->assign(name);
    *entry.mutable_attributes() = attributes;
    used += kEntryFramingBytes + entry.ByteSizeLong();
    if (used <= budget || reply.entries_size() == 1) return true;
    reply.mutable_entries()->RemoveLast();
    reply.set_more(true);
    return false;
  };
  return tree_.List(request.path(), request.after(), add);
}

absl::Status NameNodeService::Rename(darpc::Context& /*context*/, const RenameRequest& request,
                                     RenameReply& /*reply*/) {
  return tree_.Rename(request.from(), request.to(), request.into_directory());
}

absl::Status NameNodeService::Remove(darpc::Context& /*context*/, const RemoveRequest& request,
                                     RemoveReply& /*reply*/) {
  return tree_.Remove(request.path(), request.recursive());
}

}  // namespace namenode
