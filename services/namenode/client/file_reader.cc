#include "darpc/namenode/file_reader.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <optional>
#include <string>
#include <utility>

#include "services/namenode/client/block_reader.h"
#include "services/namenode/client/errors.h"
#include "services/namenode/client/locate.h"
#include "services/namenode/client/open.h"
#include "services/namenode/common/path.h"

namespace namenode {
namespace {

using internal::BlockRange;
using internal::BlockReader;
using internal::ReadAttempt;

// A read from memory is small enough to be verified and used while it is in the CPU's cache. A read
// from disk costs a call and a hand-off between threads, and so is larger.
constexpr size_t kMemoryPieceBytes = 512 << 10;
constexpr size_t kDiskPieceBytes = 1 << 20;

constexpr size_t kMaxPiecesAhead = 64;

// A block's table queues behind the reads before it, so preparing one block ahead is too little.
constexpr int kBlocksPrepared = 2;
constexpr int kBlocksInUse = 2;  // One block is being consumed, and the next is being fetched.

// These apply to a `ReadAt` that spans blocks.
constexpr size_t kJoinedPieceBytes = 512 << 10;
constexpr size_t kPiecesBeingJoined = 8;

darpc::Task<darpc::Buffer> ReadAcrossBlocks(std::shared_ptr<BlockReader> blocks, uint64_t offset,
                                            size_t length) {
  absl::StatusOr<darpc::Buffer> whole = darpc::Buffer::Allocate(length);
  if (!whole.ok()) co_return internal::FailedTo("read", blocks->path(), whole.status());
  std::deque<darpc::Task<darpc::Buffer>> reads;
  for (size_t requested = 0, joined = 0; joined < length; reads.pop_front()) {
    while (requested < length && reads.size() < kPiecesBeingJoined) {
      const BlockRange range =
          blocks->RangeAt(offset + requested, std::min(length - requested, kJoinedPieceBytes));
      reads.push_back(blocks->Read(range));
      requested += range.length;
    }
    darpc::Task<darpc::Buffer> first = std::move(reads.front());
    const absl::StatusOr<darpc::Buffer> bytes = co_await first;
    if (!bytes.ok()) co_return bytes.status();
    std::ranges::copy(bytes->bytes(), whole->mutable_bytes().subspan(joined).begin());
    joined += bytes->size();
  }
  co_return whole;
}

}  // namespace

// Keeps the read-ahead of `Next`. A FileReader and its futures share its ownership, and only the
// reader's thread touches the queue.
class FileReader::Impl : public std::enable_shared_from_this<Impl> {
 public:
  Impl(std::shared_ptr<BlockReader> blocks, const ReadOptions& options)
      : blocks_(std::move(blocks)),
        read_ahead_(std::max<size_t>(options.read_ahead / kChunkBytes, 1) * kChunkBytes),
        prepares_(options.cached_blocks >= kBlocksInUse + kBlocksPrepared) {}

  const std::shared_ptr<BlockReader>& blocks() const { return blocks_; }
  uint64_t size() const { return blocks_->file().attributes().size(); }
  uint64_t position() const { return position_; }

  darpc::Task<darpc::Buffer> Next() {
    const std::shared_ptr<Impl> self = shared_from_this();
    uint64_t offset = position_;
    if (offset == size()) co_return darpc::Buffer();
    if (ahead_.empty() || ahead_.front().offset != offset) {
      ahead_.clear();
      requested_ = offset;
    }
    ReadAhead(offset);
    PendingRead first = std::move(ahead_.front());
    ahead_.pop_front();

    absl::StatusOr<darpc::Buffer> bytes;
    if (std::optional<ReadAttempt>& attempt = first.attempt) {
      const absl::Status arrived = co_await attempt->arrival;
      bytes = blocks_->Check(*attempt, arrived);
      if (!bytes.ok()) first.task = blocks_->Retry(first.range, attempt->source, bytes.status());
    }
    if (first.task.valid()) bytes = co_await first.task;
    if (!bytes.ok()) co_return bytes;
    if (first.range.start + first.range.length ==
        blocks_->file().blocks(first.range.index).length()) {
      blocks_->Forget(first.range.index);
    }
    // A dropped task may get here late, after another task has read the same range.
    position_.compare_exchange_strong(offset, offset + bytes->size());
    co_return bytes;
  }

 private:
  struct PendingRead {
    uint64_t offset;
    BlockRange range;
    std::optional<ReadAttempt> attempt;
    darpc::Task<darpc::Buffer> task = {};  // Used if there is no attempt, or it has failed.
  };

  void ReadAhead(uint64_t from) {
    while (requested_ < size() && ahead_.size() < kMaxPiecesAhead) {
      BlockRange range = blocks_->RangeAt(requested_, read_ahead_);
      const size_t most = blocks_->IsInMemory(range.index) ? kMemoryPieceBytes : kDiskPieceBytes;
      range.length = static_cast<uint32_t>(std::min<size_t>(range.length, most));
      if (requested_ + range.length - from > read_ahead_) return;
      PendingRead requested = {requested_, range, blocks_->Begin(range)};
      if (!requested.attempt) requested.task = blocks_->Read(range);
      ahead_.push_back(std::move(requested));
      requested_ += range.length;
      if (range.start == 0 && prepares_) PrepareBlocksAfter(range);
    }
  }

  // Fetches the next blocks' grants and tables early, so that the stream does not pause for them.
  void PrepareBlocksAfter(BlockRange first) {
    const LocateReply& file = blocks_->file();
    if (first.length == file.blocks(first.index).length()) return;
    const int last = std::min(first.index + kBlocksPrepared, file.blocks_size() - 1);
    for (prepared_ = std::max(prepared_, first.index); prepared_ < last;) {
      ++prepared_;
      preparing_[prepared_ % kBlocksPrepared] = blocks_->Read({.index = prepared_});
    }
  }

  const std::shared_ptr<BlockReader> blocks_;
  const size_t read_ahead_;
  const bool prepares_;  // False if preparing would evict the blocks in use from the cache.
  std::atomic<uint64_t> position_ = 0;
  uint64_t requested_ = 0;
  std::deque<PendingRead> ahead_;
  int prepared_ = 0;  // The index of the last block that was prepared.
  std::array<darpc::Task<darpc::Buffer>, kBlocksPrepared> preparing_;
};

FileReader::FileReader(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

const Attributes& FileReader::attributes() const { return impl_->blocks()->file().attributes(); }

uint64_t FileReader::position() const { return impl_->position(); }

darpc::Future<darpc::Buffer> FileReader::Next() { return impl_->Next(); }

darpc::Future<darpc::Buffer> FileReader::ReadAt(uint64_t offset, size_t length) {
  if (offset >= impl_->size() || length == 0) {
    return darpc::ReadyFuture<darpc::Buffer>(darpc::Buffer());
  }
  length = std::min<uint64_t>(length, impl_->size() - offset);
  const BlockRange range = impl_->blocks()->RangeAt(offset, length);
  if (range.length == length) return impl_->blocks()->Read(range);
  return ReadAcrossBlocks(impl_->blocks(), offset, length);
}

darpc::Task<FileReader> internal::OpenReader(std::shared_ptr<ClientImpl> client, std::string path,
                                             ReadOptions options) {
  if (absl::Status valid = Path::Parse(path).status(); !valid.ok()) co_return valid;
  auto open_file = std::make_unique<OpenFile>(client);
  darpc::Task<LocateReply> locating = LocateAll(client, path, open_file->reader());
  absl::StatusOr<LocateReply> file = co_await locating;
  if (!file.ok()) co_return file.status();
  auto blocks = std::make_shared<BlockReader>(std::move(client), std::move(path), *std::move(file),
                                              options.cached_blocks, std::move(open_file));
  co_return FileReader(std::make_shared<FileReader::Impl>(std::move(blocks), options));
}

}  // namespace namenode
