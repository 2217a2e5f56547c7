// The command put.

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "services/namenode/file.h"
#include "services/namenode/fs/commands.h"
#include "services/namenode/fs/copy.h"
#include "services/namenode/fs/format.h"
#include "services/namenode/fs/jobs.h"
#include "services/namenode/fs/walk.h"
#include "services/namenode/path.h"

namespace namenode::commands {
namespace {

absl::Status CannotPut(const std::string& local, const char* why) {
  return absl::FailedPreconditionError(absl::StrCat("cannot put ", Show(local), ": ", why));
}

// In byte order. They are read whole, so that no descriptor stays open for each level of a tree.
absl::StatusOr<Paths> LocalNames(const Descriptor& root, const std::string& below,
                                 const std::string& path) {
  const int fd = openat(root.fd(), below.empty() ? "." : below.c_str(), O_DIRECTORY | O_CLOEXEC);
  DIR* const directory = fd < 0 ? nullptr : fdopendir(fd);
  if (directory == nullptr) {
    const int error = errno;
    if (fd >= 0) close(fd);
    return FileError("cannot list", path, error);
  }
  Paths names;
  while (const dirent* const entry = (errno = 0, readdir(directory))) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  const int error = errno;
  closedir(directory);
  if (error != 0) return FileError("cannot list", path, error);
  std::ranges::sort(names);
  return names;
}

absl::Status MakeOrFindDirectory(const Client& client, const std::string& path) {
  absl::Status made = client.Mkdir(path).Get().status();
  if (!absl::IsAlreadyExists(made)) return made;
  const absl::StatusOr<Attributes> node = client.Stat(path).Get();
  if (!node.ok() || IsDirectory(*node)) return node.status();
  return absl::FailedPreconditionError("cannot put a directory at " + Show(path) +
                                       ": a file is there; remove it");
}

// Stores a local tree, following its symbolic links. A node is named by its path below the root,
// which the kernel takes in one piece wherever the NameNode does.
class TreeUpload {
 public:
  TreeUpload(Session& session, Jobs& jobs, const Descriptor& root, StorageClass storage_class)
      : session_(session), jobs_(jobs), root_(root), storage_class_(storage_class) {}

  absl::Status PutDirectory(const std::string& below, const struct stat& node,
                            const std::string& path) {
    const std::pair identity(node.st_dev, node.st_ino);
    if (ancestors_.contains(identity)) {
      return CannotPut(LocalPath(below), "it leads back to a directory that holds it");
    }
    const absl::StatusOr<Paths> names = LocalNames(root_, below, LocalPath(below));
    if (!names.ok()) return names.status();
    if (absl::Status made = MakeOrFindDirectory(session_.client(), path); !made.ok()) return made;
    ++session_.progress().directories;
    ancestors_.insert(identity);
    for (const std::string& name : *names) {
      if (session_.stopped()) break;
      session_.Check(PutNode(JoinPath(below, name), JoinPath(path, name)));
    }
    ancestors_.erase(identity);
    return absl::OkStatus();
  }

 private:
  std::string LocalPath(const std::string& below) const { return JoinPath(root_.path(), below); }

  absl::Status PutNode(const std::string& below, const std::string& path) {
    if (absl::Status valid = Path::Parse(path).status(); !valid.ok()) return valid;
    struct stat node = {};
    if (fstatat(root_.fd(), below.c_str(), &node, 0) != 0) {
      const int error = errno;
      if (error == ENOENT && fstatat(root_.fd(), below.c_str(), &node, AT_SYMLINK_NOFOLLOW) == 0) {
        return CannotPut(LocalPath(below), "it is a symbolic link to nothing");
      }
      return FileError("cannot put", LocalPath(below), error);
    }
    if (S_ISDIR(node.st_mode)) return PutDirectory(below, node, path);
    if (!S_ISREG(node.st_mode)) {
      return CannotPut(LocalPath(below), "it is a device, a pipe or a socket");
    }
    const auto size = static_cast<uint64_t>(node.st_size);
    jobs_.Add(
        size, [this, below, path, size] { return PutFile(below, path, size); },
        [this](const absl::Status& outcome) {
          if (session_.Check(outcome)) ++session_.progress().files;
        });
    return absl::OkStatus();
  }

  absl::Status PutFile(const std::string& below, const std::string& path, uint64_t size) const {
    const absl::StatusOr<Descriptor> file =
        Descriptor::Open(root_.fd(), below, O_RDONLY, LocalPath(below));
    if (!file.ok()) return file.status();
    return Upload(session_, *file, path, {.storage_class = storage_class_, .expected_size = size});
  }

  Session& session_;
  Jobs& jobs_;
  const Descriptor& root_;
  const StorageClass storage_class_;
  std::set<std::pair<dev_t, ino_t>> ancestors_;
};

// Empty for `/`, `.` and `..`, whose contents go straight into the target.
std::string_view SourceName(std::string_view local) {
  while (local.ends_with('/')) local.remove_suffix(1);
  const std::string_view name = local.substr(local.rfind('/') + 1);
  return name == "." || name == ".." ? std::string_view() : name;
}

// The path that `local` gets when it is put to `target`.
absl::StatusOr<std::string> RemoteTarget(const Client& client, const std::string& local,
                                         const std::string& target) {
  const absl::StatusOr<Path> path = Path::Parse(target);
  if (!path.ok()) return path.status();
  const absl::StatusOr<Attributes> node = client.Stat(target).Get();
  if (!node.ok() && !absl::IsNotFound(node.status())) return node.status();
  if (!node.ok() || !IsDirectory(*node)) {
    return path->wants_directory() ? JoinPath(path->ToString(), "") : path->ToString();
  }
  if (local == kStandardStream) {
    return absl::FailedPreconditionError("cannot put stdin into the directory " + Show(target) +
                                         ": it has no name; add one to the path");
  }
  return JoinPath(path->ToString(), SourceName(local));
}

absl::Status PutTree(Session& session, const Descriptor& root, const struct stat& node,
                     const std::string& path, StorageClass storage_class) {
  absl::StatusOr<darpc::WorkerPool> pool = Jobs::StartPool();
  if (!pool.ok()) return pool.status();
  Jobs jobs(*std::move(pool));
  TreeUpload upload(session, jobs, root, storage_class);
  absl::Status walked = upload.PutDirectory("", node, path);
  jobs.Finish();
  return walked;
}

absl::Status PutAnything(Session& session, const std::string& local, const std::string& target,
                         const Flags& flags) {
  const absl::StatusOr<Descriptor> source = Descriptor::OpenOperand(local, O_RDONLY);
  if (!source.ok()) return source.status();
  struct stat node = {};
  if (fstat(source->fd(), &node) != 0) return FileError("cannot put", source->path(), errno);
  if (S_ISDIR(node.st_mode) && !flags.recursive) {
    return CannotPut(source->path(), "it is a directory; use put -r");
  }
  const absl::StatusOr<std::string> path = RemoteTarget(session.client(), local, target);
  if (!path.ok()) return path.status();

  // Stdin may be part of the way through a file.
  const off_t left = S_ISREG(node.st_mode) ? node.st_size - lseek(source->fd(), 0, SEEK_CUR) : 0;
  const auto size = static_cast<uint64_t>(std::max<off_t>(left, 0));
  session.progress().Start("stored", size);
  if (S_ISDIR(node.st_mode)) return PutTree(session, *source, node, *path, flags.storage_class);
  absl::Status stored = Upload(session, *source, *path,
                               {.storage_class = flags.storage_class, .expected_size = size});
  if (stored.ok()) ++session.progress().files;
  return stored;
}

}  // namespace

// A signal needs no handling: the NameNode drops an unfinished file with its connection.
void Put(Session& session, const std::string& local, const std::string& path, const Flags& flags) {
  session.Check(PutAnything(session, local, path, flags));
  FinishCopy(session);
}

}  // namespace namenode::commands
