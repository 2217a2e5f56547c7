#include "services/namenode/server/reader_table.h"

namespace namenode {

void ReaderTable::Open(ClientId client, ReaderId reader, NodeId file) {
  const MutexLock lock(mutex_);
  auto& readers = by_client_[client];
  if (const auto earlier = readers.extract(reader)) Release(earlier.mapped());
  if (readers.size() == kMaxReadersPerClient) return;
  readers.emplace(reader, file);
  ++files_[file].readers;
}

void ReaderTable::OnRemoved(const Node& file) {
  const MutexLock lock(mutex_);
  const auto found = files_.find(file.id);
  if (found == files_.end()) return datanodes_.FinishRemoval(file.extents());
  found->second.removed_extents = file.extents();
  expiries_.emplace_back(clock_() + kGracePeriod, file.id);
}

void ReaderTable::Close(ClientId client, ReaderId reader) {
  const MutexLock lock(mutex_);
  if (const auto closed = by_client_[client].extract(reader)) Release(closed.mapped());
}

void ReaderTable::RemoveClient(ClientId client) {
  const MutexLock lock(mutex_);
  for (const auto& [reader, file] : by_client_[client]) Release(file);
  by_client_.erase(client);
}

void ReaderTable::EndExpired() {
  const MutexLock lock(mutex_);
  for (; !expiries_.empty(); expiries_.pop_front()) {
    const auto found = files_.find(expiries_.front().second);
    if (found == files_.end()) continue;
    if (expiries_.front().first > clock_()) return;
    datanodes_.FinishRemoval(std::exchange(found->second.removed_extents, {}));
  }
}

void ReaderTable::Release(NodeId file) {
  const auto found = files_.find(file);
  if (--found->second.readers > 0) return;
  datanodes_.FinishRemoval(found->second.removed_extents);
  files_.erase(found);
}

}  // namespace namenode
