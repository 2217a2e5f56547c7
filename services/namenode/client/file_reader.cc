#include "services/namenode/client/file_reader.h"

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

namespace namenode {
namespace {

using internal::Attempt;
using internal::BlockReader;
using internal::Piece;

// A piece from memory is small enough to be checked and used while it is in the CPU's cache. One
// from disk costs a call and a hand-off between threads, and so is larger.
constexpr size_t kMemoryPieceBytes = 512 << 10;
constexpr size_t kDiskPieceBytes = 1 << 20;

constexpr size_t kMostPiecesAhead = 64;

// A block's table queues behind the pieces that were asked for before it, so one is too few.
constexpr int kBlocksPrepared = 2;
constexpr int kBlocksInUse = 2;  // The one that is read, and the one that is asked for.

// For a range that spans blocks.
constexpr size_t kJoinedPieceBytes = 512 << 10;
constexpr size_t kPiecesBeingJoined = 8;

darpc::Task<darpc::Buffer> ReadAcrossBlocks(std::shared_ptr<BlockReader> blocks, uint64_t offset,
                                            size_t length) {
  absl::StatusOr<darpc::Buffer> whole = darpc::Buffer::Allocate(length);
  if (!whole.ok()) co_return internal::FailedTo("read", blocks->path(), whole.status());
  std::deque<darpc::Task<darpc::Buffer>> reads;
  for (size_t asked = 0, joined = 0; joined < length; reads.pop_front()) {
    while (asked < length && reads.size() < kPiecesBeingJoined) {
      const Piece piece =
          blocks->PieceAt(offset + asked, std::min(length - asked, kJoinedPieceBytes));
      reads.push_back(blocks->Read(piece));
      asked += piece.length;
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

// The pieces that are on their way for `Next`. Only the reader's own thread touches them.
class FileReader::State : public std::enable_shared_from_this<State> {
 public:
  State(std::shared_ptr<BlockReader> blocks, const ReadOptions& options)
      : blocks_(std::move(blocks)),
        read_ahead_(std::max<size_t>(options.read_ahead / kChunkBytes, 1) * kChunkBytes),
        prepares_(options.cached_blocks >= kBlocksInUse + kBlocksPrepared) {}

  const std::shared_ptr<BlockReader>& blocks() const { return blocks_; }
  uint64_t size() const { return blocks_->file().attributes().size(); }
  uint64_t position() const { return position_; }

  darpc::Task<darpc::Buffer> Next() {
    const std::shared_ptr<State> self = shared_from_this();
    uint64_t offset = position_;
    if (offset == size()) co_return darpc::Buffer();
    if (ahead_.empty() || ahead_.front().offset != offset) {
      ahead_.clear();
      asked_ = offset;
    }
    AskAhead(offset);
    Asked first = std::move(ahead_.front());
    ahead_.pop_front();

    absl::StatusOr<darpc::Buffer> bytes;
    if (std::optional<Attempt>& attempt = first.attempt) {
      const absl::Status arrived = co_await attempt->arrival;
      bytes = blocks_->Check(*attempt, arrived);
      if (!bytes.ok()) first.task = blocks_->Retry(first.piece, attempt->source, bytes.status());
    }
    if (first.task.valid()) bytes = co_await first.task;
    if (!bytes.ok()) co_return bytes;
    if (first.piece.start + first.piece.length ==
        blocks_->file().blocks(first.piece.index).length()) {
      blocks_->Forget(first.piece.index);
    }
    // A task that was dropped may get here late, when another has read the same piece.
    position_.compare_exchange_strong(offset, offset + bytes->size());
    co_return bytes;
  }

 private:
  struct Asked {
    uint64_t offset;
    Piece piece;
    std::optional<Attempt> attempt;
    darpc::Task<darpc::Buffer> task = {};  // If there is no attempt, or it has failed.
  };

  void AskAhead(uint64_t from) {
    while (asked_ < size() && ahead_.size() < kMostPiecesAhead) {
      Piece piece = blocks_->PieceAt(asked_, read_ahead_);
      const size_t most = blocks_->IsInMemory(piece.index) ? kMemoryPieceBytes : kDiskPieceBytes;
      piece.length = static_cast<uint32_t>(std::min<size_t>(piece.length, most));
      if (asked_ + piece.length - from > read_ahead_) return;
      Asked asked = {asked_, piece, blocks_->Begin(piece)};
      if (!asked.attempt) asked.task = blocks_->Read(piece);
      ahead_.push_back(std::move(asked));
      asked_ += piece.length;
      if (piece.start == 0 && prepares_) PrepareBlocksAfter(piece);
    }
  }

  // So that the stream does not pause for the next blocks' grants and tables.
  void PrepareBlocksAfter(Piece first) {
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
  const bool prepares_;  // Not if that would push the blocks in use out of the cache.
  std::atomic<uint64_t> position_ = 0;
  uint64_t asked_ = 0;
  std::deque<Asked> ahead_;
  int prepared_ = 0;  // The last block that has been.
  std::array<darpc::Task<darpc::Buffer>, kBlocksPrepared> preparing_;
};

FileReader::FileReader(std::shared_ptr<State> state) : state_(std::move(state)) {}

const Attributes& FileReader::attributes() const { return state_->blocks()->file().attributes(); }

uint64_t FileReader::position() const { return state_->position(); }

darpc::Future<darpc::Buffer> FileReader::Next() { return state_->Next(); }

darpc::Future<darpc::Buffer> FileReader::ReadAt(uint64_t offset, size_t length) {
  if (offset >= state_->size() || length == 0) {
    return darpc::ReadyFuture<darpc::Buffer>(darpc::Buffer());
  }
  length = std::min<uint64_t>(length, state_->size() - offset);
  const Piece piece = state_->blocks()->PieceAt(offset, length);
  if (piece.length == length) return state_->blocks()->Read(piece);
  return ReadAcrossBlocks(state_->blocks(), offset, length);
}

darpc::Task<FileReader> internal::OpenReader(std::shared_ptr<ClientCore> client, std::string path,
                                             ReadOptions options) {
  darpc::Task<LocateReply> locating = LocateAll(client, path);
  absl::StatusOr<LocateReply> file = co_await locating;
  if (!file.ok()) co_return file.status();
  auto blocks = std::make_shared<BlockReader>(std::move(client), std::move(path), *std::move(file),
                                              options.cached_blocks);
  co_return FileReader(std::make_shared<FileReader::State>(std::move(blocks), options));
}

}  // namespace namenode
