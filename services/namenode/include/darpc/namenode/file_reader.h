#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "darpc/darpc.h"
#include "darpc/namenode/namenode.pb.h"

namespace namenode {

struct ReadOptions {
  // The most bytes that `Next` keeps in flight. Less than 4 KiB counts as 4 KiB.
  size_t read_ahead = 4 << 20;

  // The most blocks whose grants and checksums are cached, at up to 8 KiB each.
  size_t cached_blocks = 1024;
};

// Reads a file as it was when it was opened, and verifies every byte against its writer's checksum.
// It is move-only, and one thread may use it at a time.
//
// If a copy fails, it reads another. A block with no good copy gives DATA_LOSS, and one whose
// datanodes may come back UNAVAILABLE. A file that is removed or replaced stays readable for ten
// minutes, unless the connection to the NameNode ends, and then gives NOT_FOUND. Errors name the
// file.
class FileReader {
 public:
  const Attributes& attributes() const;

  // Returns the next piece of the file, of any size, or an empty buffer at the end. Only one `Next`
  // may be in flight. After an error, even CANCELLED, the next call starts from the same position.
  darpc::Future<darpc::Buffer> Next();

  // Returns the offset of the next piece. It advances when a piece's future completes, even if the
  // future is then dropped unread.
  uint64_t position() const;

  // Reads any range, cut short at the end of the file. Any number of these may be in flight.
  darpc::Future<darpc::Buffer> ReadAt(uint64_t offset, size_t length);

  // Only the Client creates readers.
  class Impl;
  explicit FileReader(std::shared_ptr<Impl> impl);
  FileReader(FileReader&&) noexcept = default;
  FileReader& operator=(FileReader&&) noexcept = default;

 private:
  std::shared_ptr<Impl> impl_;
};

}  // namespace namenode
