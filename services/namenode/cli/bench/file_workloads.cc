// The workloads that make, write and read files.

#include <algorithm>
#include <random>
#include <set>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "services/namenode/cli/bench/workloads.h"
#include "services/namenode/cli/format.h"
#include "services/namenode/cli/interruption.h"
#include "services/namenode/cli/walk.h"
#include "services/namenode/common/identity.h"
#include "services/namenode/common/path.h"

namespace namenode::bench {
namespace {

// The contents of every benchmark file. They repeat with a period that no block or page size
// divides.
class Pattern {
 public:
  static std::string_view At(uint64_t offset, size_t length) {
    static const std::string bytes = Make();
    return std::string_view(bytes).substr(offset % kPeriod, length);
  }

  // The client has verified the checksums, so comparing both ends shows whether this is the right
  // range.
  static absl::Status Check(const std::string& path, uint64_t offset, std::string_view piece) {
    const size_t sample = std::min<size_t>(piece.size(), 16);
    if (piece.starts_with(At(offset, sample)) &&
        piece.ends_with(At(offset + piece.size() - sample, sample))) {
      return absl::OkStatus();
    }
    return absl::DataLossError(absl::StrCat(QuotePath(path), " gave the wrong bytes at ", offset));
  }

 private:
  static constexpr size_t kPeriod = 1'000'003;

  static std::string Make() {
    std::string bytes(kPeriod + kMaxBlockLength, '\0');
    std::minstd_rand random;
    for (size_t i = 0; i < bytes.size(); ++i) {
      bytes[i] = i < kPeriod ? static_cast<char>(random() >> 8) : bytes[i - kPeriod];
    }
    return bytes;
  }
};

absl::Status CheckSize(const std::string& path, uint64_t size, uint64_t expected) {
  if (size == expected) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrCat(QuotePath(path), " gave ", size, " bytes, not ", expected));
}

absl::Status CheckFile(const std::string& path, const absl::StatusOr<Attributes>& file,
                       uint64_t size) {
  if (!file.ok()) return file.status();
  if (IsDirectory(*file)) return absl::InternalError(QuotePath(path) + " was made as a directory");
  return CheckSize(path, file->size(), size);
}

// Returns a path that no other thread or round uses.
std::string UniquePath(const std::string& directory) {
  return JoinPath(directory, FormatId(RandomId<uint64_t>()));
}

// Keeps `depth` operations in flight. `start` gives each operation a key, with which `finish`
// checks its result.
template <typename T>
void KeepInFlight(const Client& client, Meter& meter, int depth, uint64_t bytes_each,
                  absl::FunctionRef<darpc::Future<T>(uint64_t& key)> start,
                  absl::FunctionRef<absl::Status(uint64_t key, const absl::StatusOr<T>&)> finish) {
  darpc::CompletionStream<std::pair<uint64_t, Clock::time_point>> stream;
  for (;;) {
    {
      const darpc::Batch batch(client.channel());
      while (std::cmp_less(stream.size(), depth) && meter.running()) {
        const Clock::time_point now = Clock::now();
        uint64_t key = 0;
        darpc::Future<T> operation = start(key);
        stream.Add(std::move(operation), {key, now});
      }
    }
    auto done = stream.Take();
    if (!done) return;
    for (; done; done = stream.Poll()) {
      const auto [key, began] = done->tag;
      if (meter.Check(finish(key, done->template Get<T>()))) meter.Record(began, 1, bytes_each);
    }
  }
}

// Times each write if there is a meter. The last write's time includes the close.
absl::Status WriteLongFile(const Client& client, const std::string& path,
                           const WriteOptions& options, Meter* meter) {
  Clock::time_point start = Clock::now();
  absl::StatusOr<FileWriter> writer = client.OpenWriter(path, options).Get();
  if (!writer.ok()) return writer.status();
  const uint64_t size = options.expected_size;
  for (uint64_t offset = 0; offset < size; start = Clock::now()) {
    if (Interrupted()) return absl::CancelledError("interrupted");
    const std::string_view piece = Pattern::At(offset, std::min(kSequentialBytes, size - offset));
    absl::Status status = writer->Write(piece).Get();
    offset += piece.size();
    if (status.ok() && offset == size) status = CheckFile(path, writer->Close().Get(), size);
    if (!status.ok()) return status;
    if (meter != nullptr) meter->Record(start, 1, piece.size());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> WriteFileToRead(const Client& client, const std::string& directory,
                                            const Options& options) {
  std::string path = JoinPath(directory, "file");
  const WriteOptions how = {.storage_class = options.storage_class,
                            .expected_size = options.size,
                            .replicas = options.replicas};
  if (absl::Status made = WriteLongFile(client, path, how, nullptr); !made.ok()) return made;
  return path;
}

// Returns OK early if the meter stops.
absl::Status ReadLongFile(const Client& client, const std::string& path, uint64_t size,
                          const ReadOptions& options, Meter& meter) {
  Clock::time_point start = Clock::now();
  absl::StatusOr<FileReader> reader = client.OpenReader(path, options).Get();
  if (!reader.ok()) return reader.status();
  for (uint64_t offset = 0; meter.running(); start = Clock::now()) {
    const absl::StatusOr<darpc::Buffer> piece = reader->Next().Get();
    if (!piece.ok()) return piece.status();
    if (piece->empty()) return CheckSize(path, offset, size);
    if (absl::Status right = Pattern::Check(path, offset, piece->text()); !right.ok()) return right;
    offset += piece->size();
    meter.Record(start, 1, piece->size());
  }
  return absl::OkStatus();
}

darpc::Task<Attributes> WriteShortFile(Client client, std::string path, WriteOptions options) {
  absl::StatusOr<FileWriter> writer = co_await client.OpenWriter(path, options);
  if (!writer.ok()) co_return writer.status();
  const absl::Status written = co_await writer->Write(Pattern::At(0, options.expected_size));
  if (!written.ok()) co_return written;
  co_return co_await writer->Close();
}

// Picks a random --io-size piece of a --size file.
class RandomPiece {
 public:
  explicit RandomPiece(const Options& options) : pieces_(0, options.size / options.io_size - 1) {}
  uint64_t operator()() { return pieces_(random_); }

 private:
  std::mt19937_64 random_{RandomId<uint64_t>()};
  std::uniform_int_distribution<uint64_t> pieces_;
};

}  // namespace

Workload Creates(const std::string& directory, int depth) {
  return [directory, depth](const Client& client, Meter& meter) {
    const std::string prefix = UniquePath(directory) + '-';
    uint64_t made = 0;
    KeepInFlight<Attributes>(
        client, meter, depth, 0,
        [&](uint64_t& number) { return client.Create(absl::StrCat(prefix, number = made++)); },
        [&](uint64_t number, const absl::StatusOr<Attributes>& file) {
          return CheckFile(absl::StrCat(prefix, number), file, 0);
        });
  };
}

Workload Writes(const std::string& directory, int depth, const Options& options) {
  const WriteOptions how = {.storage_class = options.storage_class,
                            .expected_size = options.size,
                            .blocks_in_flight = depth,
                            .replicas = options.replicas};
  Pattern::At(0, 0);  // Builds the pattern before timing starts.
  return [directory, how](const Client& client, Meter& meter) {
    const std::string path = UniquePath(directory);
    while (meter.running() && meter.Check(WriteLongFile(client, path, how, &meter))) {
      meter.Check(client.Remove(path).Get());
    }
  };
}

Workload RandomWrites(const std::string& directory, int depth, const Options& options) {
  Pattern::At(0, 0);
  return [directory, depth, options](const Client& client, Meter& meter) {
    const WriteOptions how = {.storage_class = options.storage_class,
                              .expected_size = options.io_size,
                              .replicas = options.replicas};
    const std::string prefix = UniquePath(directory) + '-';
    const auto path = [&](uint64_t piece) { return absl::StrCat(prefix, piece); };
    const uint64_t pieces = options.size / options.io_size;
    RandomPiece pick(options);
    std::set<uint64_t> open;  // A file has one writer.
    KeepInFlight<Attributes>(
        client, meter, static_cast<int>(std::min<uint64_t>(depth, pieces)), options.io_size,
        [&](uint64_t& piece) -> darpc::Future<Attributes> {
          for (piece = pick(); !open.insert(piece).second;) piece = (piece + 1) % pieces;
          return WriteShortFile(client, path(piece), how);
        },
        [&](uint64_t piece, const absl::StatusOr<Attributes>& file) {
          open.erase(piece);
          return CheckFile(path(piece), file, options.io_size);
        });
  };
}

absl::StatusOr<Workload> Reads(const Client& writer, const std::string& directory, int depth,
                               const Options& options) {
  const absl::StatusOr<std::string> written = WriteFileToRead(writer, directory, options);
  if (!written.ok()) return written.status();
  const ReadOptions how = {.read_ahead = static_cast<size_t>(depth) * kSequentialBytes};
  return [path = *written, size = options.size, how](const Client& client, Meter& meter) {
    while (meter.running()) meter.Check(ReadLongFile(client, path, size, how, meter));
  };
}

absl::StatusOr<Workload> RandomReads(const Client& writer, const std::string& directory, int depth,
                                     const Options& options) {
  const absl::StatusOr<std::string> written = WriteFileToRead(writer, directory, options);
  if (!written.ok()) return written.status();
  return [path = *written, depth, options](const Client& client, Meter& meter) {
    absl::StatusOr<FileReader> reader = client.OpenReader(path).Get();
    if (!meter.Check(reader.status())) return;
    RandomPiece pick(options);
    KeepInFlight<darpc::Buffer>(
        client, meter, depth, options.io_size,
        [&](uint64_t& offset) {
          return reader->ReadAt(offset = pick() * options.io_size, options.io_size);
        },
        [&](uint64_t offset, const absl::StatusOr<darpc::Buffer>& piece) {
          if (!piece.ok()) return piece.status();
          absl::Status right = CheckSize(path, piece->size(), options.io_size);
          right.Update(Pattern::Check(path, offset, piece->text()));
          return right;
        });
  };
}

absl::StatusOr<Workload> Flushes(Workspace& workspace, const std::string& directory,
                                 const Options& options) {
  const std::string path = JoinPath(directory, "darpc-fs-bench-flush");
  absl::Status made = workspace.client().Create(path).Get().status();
  if (made.ok()) workspace.Track(path);
  if (!made.ok() && !absl::IsAlreadyExists(made)) return made;
  const WriteOptions how = {.mode = WRITE_MODE_APPEND,
                            .storage_class = options.storage_class,
                            .replicas = options.replicas};
  const std::string_view record = Pattern::At(0, options.io_size);
  return [path, how, record](const Client& client, Meter& meter) {
    absl::StatusOr<FileWriter> writer = client.OpenWriter(path, how).Get();
    if (!meter.Check(writer.status())) return;
    while (meter.running()) {
      const Clock::time_point start = Clock::now();
      if (!meter.Check(writer->Write(record).Get()) || !meter.Check(writer->Flush().Get())) return;
      meter.Record(start, 1, record.size());
    }
    meter.Check(writer->Close().Get().status());
  };
}

}  // namespace namenode::bench
