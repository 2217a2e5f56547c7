#include "services/namenode/datanode/data_directory.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <bitset>
#include <cerrno>
#include <charconv>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "services/namenode/common/path.h"

namespace namenode {
namespace {

constexpr uint64_t kShards = 16;

// Blocks of about one age share a directory, so that one sync of it serves many.
uint64_t ShardOf(BlockId id) { return Raw(id) / 4096 % kShards; }

// The name includes the size, so that start-up needs no stat and a truncated file is detected.
std::string FileNameOf(StoredBlock block) { return absl::StrCat(Raw(block.id), "-", block.bytes); }

std::optional<StoredBlock> ParseFileName(std::string_view name) {
  const size_t dash = name.find('-');
  if (dash == std::string_view::npos) return std::nullopt;
  uint64_t id = 0;
  uint32_t bytes = 0;
  const char* const start = name.data();
  std::from_chars(start, start + dash, id);
  std::from_chars(start + dash + 1, start + name.size(), bytes);
  const StoredBlock block = {BlockId{id}, bytes};
  if (name != FileNameOf(block) || !CheckNewBlock(block.id, bytes).ok()) return std::nullopt;
  return block;
}

absl::Status WrongSize(const std::filesystem::path& path, uint32_t expected) {
  return absl::DataLossError(absl::StrCat("the block file ", QuotePath(path.native()),
                                          " no longer has its ", expected, " bytes"));
}

}  // namespace

absl::StatusOr<DataDirectory> DataDirectory::Open(const std::filesystem::path& path) {
  if (absl::Status made = MakeDirectories(path); !made.ok()) return made;
  absl::StatusOr<File> lock = File::Open(path, O_RDONLY | O_DIRECTORY);
  if (!lock.ok()) return lock.status();
  const absl::StatusOr<bool> locked = lock->TryLock();
  if (!locked.ok()) return locked.status();
  if (!*locked) {
    return absl::FailedPreconditionError(absl::StrCat(
        QuotePath(path.native()), " is in use by another process; give each its own --data-dir"));
  }
  const absl::StatusOr<DiskIdentity> identity = ReadOrMakeIdentity(path);
  if (!identity.ok()) return identity.status();
  return DataDirectory(path, *std::move(lock), *identity);
}

DataDirectory::DataDirectory(std::filesystem::path path, File lock, DiskIdentity identity)
    : path_(std::move(path)), lock_(std::move(lock)), identity_(identity), syncs_(kShards) {}

// It syncs every directory, since the last process may have been killed before it did.
absl::Status DataDirectory::Recover(absl::FunctionRef<void(StoredBlock)> found) const {
  if (absl::Status made = MakeDirectories(path_ / "blocks"); !made.ok()) return made;
  for (uint64_t shard = 0; shard < kShards; ++shard) {
    const std::filesystem::path directory = ShardPath(shard);
    if (mkdir(directory.c_str(), kDirectoryMode) != 0 && errno != EEXIST) {
      return FileError("cannot make the directory", directory, errno);
    }
    absl::Status listed = ForEachName(directory, [&](const std::string& name) {
      const bool is_part = name.ends_with(kPartSuffix);
      const std::optional<StoredBlock> block =
          ParseFileName(is_part ? name.substr(0, name.rfind('.')) : name);
      if (block.has_value() && is_part) return RemoveFile(directory / name);
      if (block.has_value() && ShardOf(block->id) == shard) found(*block);
      return absl::OkStatus();
    });
    if (!listed.ok()) return listed;
    if (absl::Status synced = SyncDirectory(directory); !synced.ok()) return synced;
  }
  const absl::Status synced = SyncDirectory(path_ / "blocks");
  return synced.ok() ? lock_.Sync() : synced;
}

absl::Status DataDirectory::CheckLayout() const {
  for (uint64_t shard = 0; shard < kShards; ++shard) {
    const std::filesystem::path directory = ShardPath(shard);
    if (struct stat info = {}; stat(directory.c_str(), &info) != 0)
      return FileError("cannot examine", directory, errno);
  }
  return absl::OkStatus();
}

absl::Status DataDirectory::SaveIdentity(NamespaceId namespace_id, Position position) const {
  return WriteIdentity(path_, {identity_.datanode, namespace_id, position});
}

absl::Status DataDirectory::Write(BlockId id, std::string_view bytes) const {
  const std::filesystem::path path = PathOf({id, static_cast<uint32_t>(bytes.size())});
  absl::Status written = WriteAtomically(path, bytes);
  if (written.ok()) written = syncs_[ShardOf(id)].Sync(path.parent_path());
  if (written.ok()) return written;
  RemoveFile(path).IgnoreError();
  return {absl::IsResourceExhausted(written) ? written.code() : absl::StatusCode::kInternal,
          absl::StrCat("cannot write to ", QuotePath(path_.native()), ": ", ReasonOf(written))};
}

absl::Status DataDirectory::Read(StoredBlock block, std::span<const Range> ranges) const {
  const std::filesystem::path path = PathOf(block);
  const absl::StatusOr<File> file = File::Open(path, O_RDONLY);
  if (!file.ok()) return file.status();
  struct stat info = {};
  if (fstat(file->fd(), &info) != 0) return FileError("cannot examine", path, errno);
  if (std::cmp_not_equal(info.st_size, block.bytes)) return WrongSize(path, block.bytes);
  for (const Range& range : ranges) {
    const absl::StatusOr<size_t> count = file->ReadAt(range.offset, range.into);
    if (!count.ok()) return absl::DataLossError(count.status().message());
    if (*count != range.into.size()) return WrongSize(path, block.bytes);
  }
  return absl::OkStatus();
}

void DataDirectory::DropFromCache(StoredBlock block) const {
  if (const absl::StatusOr<File> file = File::Open(PathOf(block), O_RDONLY); file.ok()) {
    posix_fadvise(file->fd(), 0, 0, POSIX_FADV_DONTNEED);
  }
}

absl::StatusOr<uint64_t> DataDirectory::SizeOf(StoredBlock block) const {
  const std::filesystem::path path = PathOf(block);
  struct stat info = {};
  if (stat(path.c_str(), &info) != 0) return FileError("cannot examine", path, errno);
  return info.st_size;
}

absl::Status DataDirectory::Remove(StoredBlock block) const { return RemoveFile(PathOf(block)); }

absl::Status DataDirectory::SyncRemovals(std::span<const BlockId> blocks) const {
  std::bitset<kShards> changed;
  for (const BlockId id : blocks) changed.set(ShardOf(id));
  absl::Status synced;
  for (uint64_t shard = 0; shard < kShards; ++shard) {
    if (changed[shard]) synced.Update(syncs_[shard].Sync(ShardPath(shard)));
  }
  return synced;
}

std::filesystem::path DataDirectory::ShardPath(uint64_t shard) const {
  return path_ / absl::StrFormat("blocks/%x", shard);
}

std::filesystem::path DataDirectory::PathOf(StoredBlock block) const {
  return ShardPath(ShardOf(block.id)) / FileNameOf(block);
}

}  // namespace namenode
