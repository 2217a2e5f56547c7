#include "darpc/namenode/file_writer.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "services/namenode/client/block_writer.h"
#include "services/namenode/client/errors.h"
#include "services/namenode/client/open.h"
#include "services/namenode/common/messages.h"
#include "services/namenode/common/mutex.h"
#include "services/namenode/common/path.h"

namespace namenode {
namespace {

using internal::BlockWriter;
using internal::HeldLease;

constexpr int kMaxBlocksInFlight = 1024;

}  // namespace

// Cuts the written bytes into blocks, and commits them. A FileWriter and its futures share its
// ownership, and one operation runs at a time.
class FileWriter::Impl : public std::enable_shared_from_this<Impl> {
 public:
  Impl(std::shared_ptr<ClientImpl> client, std::string path, const WriteOptions& options,
       std::shared_ptr<HeldLease> lease)
      : client_(std::move(client)),
        path_(std::move(path)),
        options_(options),
        lease_(std::move(lease)),
        blocks_(std::make_shared<BlockWriter>(client_, lease_)) {}

  darpc::Future<> Write(std::string_view bytes) { return Run(&Impl::TakeInput, bytes); }

  darpc::Future<> Flush() {
    if (options_.mode != WRITE_MODE_REPLACE) return Run(&Impl::CommitSoFar);
    return darpc::ReadyFuture(WithPath(absl::FailedPreconditionError(
        "a file that replaces another appears only when it is closed; to flush, open it with "
        "WRITE_MODE_CREATE or WRITE_MODE_APPEND")));
  }

  darpc::Task<Attributes> Close() {
    const std::shared_ptr<Impl> self = shared_from_this();
    const absl::Status closed = co_await Run(&Impl::CommitAndClose);
    if (!closed.ok()) co_return closed;
    co_return attributes_;
  }

 private:
  using Work = darpc::Task<> (Impl::*)();

  // A dropped task keeps running until it next waits. This task only waits for `work`, so dropping
  // it ends it at once, and stops `work` from reading the caller's bytes.
  darpc::Task<> Run(Work work, std::string_view input = {}) {
    const std::shared_ptr<Impl> self = shared_from_this();
    if (absl::Status begun = Begin(input); !begun.ok()) co_return begun;
    absl::Cleanup dropped = [this] {
      End(absl::CancelledError("one of the writer's futures was cancelled")).IgnoreError();
    };
    absl::Status status = lease_->Check();
    if (status.ok()) {
      darpc::Task<> working = (this->*work)();
      status = co_await working;
    }
    std::move(dropped).Cancel();
    if (!status.ok()) in_flight_.clear();
    co_return End(status);
  }

  absl::Status Begin(std::string_view input) {
    const MutexLock lock(mutex_);
    if (!error_.ok()) return error_;
    if (busy_) {
      return WithPath(
          absl::FailedPreconditionError("wait for each future before asking for another"));
    }
    if (closed_) return WithPath(absl::FailedPreconditionError("it is closed"));
    busy_ = true;
    input_ = input;
    return absl::OkStatus();
  }

  absl::Status End(const absl::Status& status) {
    absl::Status named = status.ok() ? status : WithPath(status);
    {
      const MutexLock lock(mutex_);
      busy_ = false;
      input_ = {};
      error_ = named;
    }
    if (!status.ok()) lease_->Abandon();
    return named;
  }

  absl::Status WithPath(const absl::Status& why) const {
    return internal::FailedTo("write", path_, why);
  }

  darpc::Task<> TakeInput() {
    const std::shared_ptr<Impl> self = shared_from_this();
    while (true) {
      if (absl::Status copied = FillBlock(); !copied.ok()) co_return copied;
      if (filled_ < kMaxBlockLength) co_return absl::OkStatus();
      const absl::Status sent = co_await SendBlock();
      if (!sent.ok()) co_return sent;
    }
  }

  // Copies input until the input ends or the block is full.
  absl::Status FillBlock() {
    const MutexLock lock(mutex_);
    const size_t count = std::min<size_t>(input_.size(), kMaxBlockLength - filled_);
    if (count == 0) return absl::OkStatus();
    if (absl::Status room = Reserve(filled_ + count); !room.ok()) return room;
    std::memcpy(&block_.mutable_bytes()[filled_], input_.data(), count);
    filled_ += count;
    input_.remove_prefix(count);
    return absl::OkStatus();
  }

  // A block is likely to be as long as the rest of the expected size, or else as the previous
  // block.
  absl::Status Reserve(size_t bytes) {
    if (bytes <= block_.size()) return absl::OkStatus();
    const uint64_t likely =
        options_.expected_size > sent_ ? options_.expected_size - sent_ : last_length_;
    absl::StatusOr<darpc::Buffer> larger = darpc::Buffer::Allocate(std::min<uint64_t>(
        std::max<uint64_t>({bytes, 2 * block_.size(), likely}), kMaxBlockLength));
    if (!larger.ok()) return larger.status();
    std::ranges::copy(block_.bytes().first(filled_), larger->mutable_bytes().begin());
    block_ = *std::move(larger);
    return absl::OkStatus();
  }

  darpc::Task<> SendBlock() {
    const std::shared_ptr<Impl> self = shared_from_this();
    const absl::Status room = co_await AwaitBlocks(options_.blocks_in_flight - 1);
    if (!room.ok()) co_return room;
    last_length_ = std::exchange(filled_, 0);
    sent_ += last_length_;
    in_flight_.push_back(
        blocks_->Store(next_index_++, std::exchange(block_, {}).Slice(0, last_length_)));
    co_return absl::OkStatus();
  }

  // Waits until at most `left` blocks are in flight.
  darpc::Task<> AwaitBlocks(size_t left) {
    const std::shared_ptr<Impl> self = shared_from_this();
    while (in_flight_.size() > left) {
      darpc::Task<uint64_t> oldest = std::move(in_flight_.front());
      in_flight_.pop_front();
      const absl::StatusOr<uint64_t> checksum = co_await oldest;
      if (!checksum.ok()) co_return checksum.status();
      commit_.add_checksums(*checksum);
    }
    co_return absl::OkStatus();
  }

  darpc::Task<> CommitSoFar() { return Commit(/*close=*/false); }
  darpc::Task<> CommitAndClose() { return Commit(/*close=*/true); }

  darpc::Task<> Commit(bool close) {
    const std::shared_ptr<Impl> self = shared_from_this();
    absl::Status status;
    if (filled_ > 0) status = co_await SendBlock();
    if (status.ok()) status = co_await AwaitBlocks(0);
    if (status.ok()) status = lease_->Check();
    if (!status.ok()) co_return status;

    commit_.set_epoch(lease_->terms().epoch());
    commit_.set_size(lease_->terms().size() + sent_);
    commit_.set_close(close);
    status = co_await client_->namenode().Commit(commit_, &attributes_, client_->prompt_options());
    commit_.Clear();
    if (status.ok() && close) {
      lease_->Forget();
      const MutexLock lock(mutex_);
      closed_ = true;
    }
    co_return status;
  }

  const std::shared_ptr<ClientImpl> client_;
  const std::string path_;
  const WriteOptions options_;
  const std::shared_ptr<HeldLease> lease_;
  const std::shared_ptr<BlockWriter> blocks_;

  Mutex mutex_;
  bool busy_ ABSL_GUARDED_BY(mutex_) = false;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status error_ ABSL_GUARDED_BY(mutex_);
  std::string_view input_ ABSL_GUARDED_BY(mutex_);  // What is left of the caller's bytes.

  // These belong to the operation that is running.
  darpc::Buffer block_;
  size_t filled_ = 0;
  size_t last_length_ = 0;
  uint64_t sent_ = 0;
  uint32_t next_index_ = 0;
  std::deque<darpc::Task<uint64_t>> in_flight_;
  CommitRequest commit_;  // Has the checksums of the blocks that are stored, and not yet committed.
  Attributes attributes_;
};

FileWriter::FileWriter(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

darpc::Future<> FileWriter::Write(std::string_view bytes) { return impl_->Write(bytes); }

darpc::Future<> FileWriter::Flush() { return impl_->Flush(); }

darpc::Future<Attributes> FileWriter::Close() { return impl_->Close(); }

darpc::Task<FileWriter> internal::OpenWriter(std::shared_ptr<ClientImpl> client, std::string path,
                                             WriteOptions options) {
  if (absl::Status valid = Path::Parse(path).status(); !valid.ok()) co_return valid;
  if (options.blocks_in_flight < 1 || options.blocks_in_flight > kMaxBlocksInFlight) {
    co_return FailedTo(
        "write", path,
        absl::InvalidArgumentError(absl::StrCat("blocks_in_flight is ", options.blocks_in_flight,
                                                "; it must be 1 to ", kMaxBlocksInFlight)));
  }
  if (options.replicas < 0 || options.replicas > kMaxReplicas) {
    co_return FailedTo("write", path, BadReplicasError(options.replicas));
  }
  OpenRequest request;
  request.set_replicas(options.replicas);
  request.set_writes_every_copy(true);
  request.set_path(path);
  request.set_mode(options.mode);
  request.set_storage_class(options.storage_class);
  request.set_expected_size(options.expected_size);
  darpc::Task<std::shared_ptr<HeldLease>> acquiring =
      client->RetryWhileUnavailable<std::shared_ptr<HeldLease>>(
          [client, request = std::move(request)] { return HeldLease::Acquire(client, request); },
          /*only_if_unchanged=*/options.mode == WRITE_MODE_CREATE);
  absl::StatusOr<std::shared_ptr<HeldLease>> lease = co_await acquiring;
  if (!lease.ok()) co_return FailedTo("write", path, lease.status());
  co_return FileWriter(std::make_shared<FileWriter::Impl>(std::move(client), std::move(path),
                                                          options, *std::move(lease)));
}

}  // namespace namenode
