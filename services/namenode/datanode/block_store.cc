#include "services/namenode/datanode/block_store.h"

#include <iterator>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "services/namenode/common/messages.h"

namespace namenode {

NamespaceId BlockStore::NamespaceOfBlocks() {
  const MutexLock lock(mutex_);
  return empty() ? NamespaceId::kNone : namespace_id_;
}

absl::Status BlockStore::Join(NamespaceId namespace_id) {
  MutexLock lock(mutex_);
  if (namespace_id == namespace_id_) return absl::OkStatus();
  if (!empty()) return WrongNamespaceError(namespace_id_, namespace_id);
  namespace_id_ = NamespaceId::kNone;  // Keeps writers out.
  lock.Unlock();
  position_ = {};
  if (absl::Status saved = Save(namespace_id, position_); !saved.ok()) return saved;
  lock.Lock();
  namespace_id_ = namespace_id;
  return absl::OkStatus();
}

absl::Status BlockStore::SavePosition(Position position) {
  if (position == position_) return absl::OkStatus();
  MutexLock lock(mutex_);
  const NamespaceId namespace_id = namespace_id_;
  lock.Unlock();
  absl::Status saved = Save(namespace_id, position);
  if (saved.ok()) position_ = position;
  return saved;
}

void BlockStore::SetBad(BlockId id, bool is_bad) {
  const MutexLock lock(mutex_);
  if (is_bad) {
    bad_.insert(id);
  } else {
    bad_.erase(id);
  }
}

std::vector<BlockId> BlockStore::BadBlocks() {
  const MutexLock lock(mutex_);
  return {bad_.begin(),
          std::next(bad_.begin(), std::min<ptrdiff_t>(std::ssize(bad_), kMaxBlocksListed))};
}

absl::Status BlockStore::CheckTarget(NamespaceId namespace_id, DatanodeId datanode) const {
  if (datanode != id_) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "the request is for datanode %016x, but this is %016x", Raw(datanode), Raw(id_)));
  }
  if (namespace_id_ == NamespaceId::kNone) {
    return absl::FailedPreconditionError("this datanode has yet to join a namespace");
  }
  if (namespace_id != namespace_id_) {
    return absl::FailedPreconditionError(
        absl::StrFormat("the request is for namespace %016x, but this datanode serves %016x",
                        Raw(namespace_id), Raw(namespace_id_)));
  }
  return absl::OkStatus();
}

absl::Status CheckNewBlock(BlockId block, uint64_t bytes) {
  if (block == BlockId::kNone) return absl::InvalidArgumentError("no block has the id 0");
  if (bytes > 0 && bytes <= kMaxStoredBytes) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("a stored block has 1 to ", kMaxStoredBytes, " bytes, not ", bytes));
}

absl::Status CheckCapacity(uint32_t bytes, uint64_t used, uint64_t capacity) {
  if (used + Footprint(bytes) <= capacity) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("the datanode has no room for ",
                                                   Footprint(bytes), " bytes: it uses ", used,
                                                   " of its ", capacity, " (--capacity)"));
}

absl::Status NoSuchBlock(BlockId block) {
  return absl::NotFoundError(absl::StrCat("the datanode has no block ", Raw(block)));
}

absl::Status BlockExists(BlockId block) {
  return absl::AlreadyExistsError(
      absl::StrCat("block ", Raw(block), " exists, or is being written"));
}

absl::Status FreedWhileWritten(BlockId block) {
  return absl::NotFoundError(
      absl::StrCat("block ", Raw(block), " was freed while it was being written"));
}

}  // namespace namenode
