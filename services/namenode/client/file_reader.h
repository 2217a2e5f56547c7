#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "darpc/darpc.h"
#include "services/namenode/proto/namenode.pb.h"

namespace namenode {

struct ReadOptions {
  // The most bytes that `Next` keeps on their way. Less than 4 KiB counts as 4 KiB.
  size_t read_ahead = 4 << 20;

  // The most blocks whose grants and checksums it keeps, at up to 8 KiB each.
  size_t cached_blocks = 1024;
};

// A file as it was when it was opened. Every byte that it gives has passed its writer's checksum.
// Data that is gone or damaged gives DATA_LOSS, naming the file; that of a file removed since,
// NOT_FOUND; and a datanode that may come back, UNAVAILABLE. Move-only; for one thread at a time.
class FileReader {
 public:
  const Attributes& attributes() const;

  // The next piece of the file, of any size, and an empty one at its end. One at a time. After an
  // error, CANCELLED included, it starts from the same place again.
  darpc::Future<darpc::Buffer> Next();

  // Where the next piece starts. It moves on as a piece's future completes, even if that is then
  // dropped unread.
  uint64_t position() const;

  // Any range, cut short where the file ends. Any number may be under way at once.
  darpc::Future<darpc::Buffer> ReadAt(uint64_t offset, size_t length);

  // For the Client.
  class State;
  explicit FileReader(std::shared_ptr<State> state);
  FileReader(FileReader&&) noexcept = default;
  FileReader& operator=(FileReader&&) noexcept = default;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace namenode
