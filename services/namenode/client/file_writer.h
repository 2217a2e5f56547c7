#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "darpc/darpc.h"
#include "services/namenode/proto/namenode.pb.h"

namespace namenode {

struct WriteOptions {
  WriteMode mode = WRITE_MODE_REPLACE;

  // By default a file keeps its class. A new file goes to disk, unless the cluster has never had a
  // disk datanode.
  StorageClass storage_class = STORAGE_CLASS_ANY;

  // If known. Opening then fails at once if there is no room, and a small file gets a small buffer.
  uint64_t expected_size = 0;

  // The most blocks on their way to datanodes. 1 to 1,024.
  int blocks_in_flight = 4;
};

// The one writer of a file. It renews its lease for as long as it lives, and once that is lost,
// everything gives ABORTED. Dropping it before `Close` abandons what it has not flushed. Move-only;
// for one thread at a time, which waits for each future before it asks for the next. After an error
// every method gives that error; a future that is cancelled or dropped unfinished counts as one.
class FileWriter {
 public:
  // Completes when `bytes`, which must live until then or until the future is dropped, have been
  // copied.
  darpc::Future<> Write(std::string_view bytes);

  // Completes when all that was written is stored, and readers can see it. Not for
  // WRITE_MODE_REPLACE, whose file appears only when it is closed.
  darpc::Future<> Flush();

  // The same in any mode, and ends the lease.
  darpc::Future<Attributes> Close();

  // For the Client.
  class State;
  explicit FileWriter(std::shared_ptr<State> state);
  FileWriter(FileWriter&&) noexcept = default;
  FileWriter& operator=(FileWriter&&) noexcept = default;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace namenode
