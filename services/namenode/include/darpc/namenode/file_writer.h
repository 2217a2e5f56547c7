#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "darpc/darpc.h"
#include "darpc/namenode/namenode.pb.h"

namespace namenode {

struct WriteOptions {
  WriteMode mode = WRITE_MODE_REPLACE;

  // By default a file keeps its class. A new file goes to disk, unless the cluster has never had a
  // disk datanode.
  StorageClass storage_class = STORAGE_CLASS_ANY;

  // If the size is given, opening fails at once when there is no room, and a small file gets a
  // small buffer.
  uint64_t expected_size = 0;

  // The most blocks that are being sent to datanodes at once, from 1 to 1,024.
  int blocks_in_flight = 4;

  // How many copies the file has, each on another host, from 1 to 16. With zero, a file keeps its
  // number, and a new file gets three on disk or one in memory.
  int replicas = 0;
};

// The only writer of a file. It renews its lease for as long as it lives; if the lease is lost,
// every method gives ABORTED. Destroying it before `Close` abandons what it has not flushed.
//
// It is move-only. One thread may use it at a time, and must wait for each future before the next
// call. After an error every method gives that error. Cancelling or dropping an unfinished future
// counts as an error.
class FileWriter {
 public:
  // Completes when `bytes` have been copied. They must live until then, or until the future is
  // dropped.
  darpc::Future<> Write(std::string_view bytes);

  // Completes when everything written is stored and visible to readers. It fails in
  // WRITE_MODE_REPLACE, where the file appears only when it is closed.
  darpc::Future<> Flush();

  // Stores everything written, in any mode, and ends the lease.
  darpc::Future<Attributes> Close();

  // Only the Client creates writers.
  class Impl;
  explicit FileWriter(std::shared_ptr<Impl> impl);
  FileWriter(FileWriter&&) noexcept = default;
  FileWriter& operator=(FileWriter&&) noexcept = default;

 private:
  std::shared_ptr<Impl> impl_;
};

}  // namespace namenode
