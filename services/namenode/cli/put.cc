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
#include "services/namenode/cli/commands.h"
#include "services/namenode/cli/copy.h"
#include "services/namenode/cli/format.h"
#include "services/namenode/cli/job_queue.h"
#include "services/namenode/cli/local_tree.h"
#include "services/namenode/cli/walk.h"
#include "services/namenode/common/file.h"
#include "services/namenode/common/path.h"

namespace namenode::commands {
namespace {

absl::Status CannotPut(const std::string& local, const char* why) {
  return absl::FailedPreconditionError(absl::StrCat("cannot put ", QuotePath(local), ": ", why));
}

// Returns the names in byte order. It reads them all at once, so that no descriptor stays open for
// each level of a tree.
absl::StatusOr<Paths> LocalNames(const LocalFile& parent) {
  const std::string& path = parent.path();
  const int fd = openat(parent.fd(), ".", O_DIRECTORY | O_CLOEXEC);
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

// Stores a local tree. The main thread walks, and the JobQueue copies the files. Other processes
// may change the tree meanwhile, so a stat decides only what to try: unless links are to be
// followed, every open refuses them itself.
class TreeUpload {
 public:
  TreeUpload(Session& session, JobQueue& jobs, LocalFile root, const Flags& flags)
      : session_(session),
        jobs_(jobs),
        flags_(flags),
        tree_(std::move(root), [this](const LocalFile& parent, const std::string& name) {
          return OpenIn(parent, name, O_PATH | O_DIRECTORY);
        }) {}

  // `below` is the local directory's path in the tree.
  absl::Status PutDirectory(const std::string& below, const struct stat& node,
                            const std::string& path) {
    const absl::StatusOr<Paths> names = ListUnlessAncestor(below, node);
    if (!names.ok()) return names.status();
    if (absl::Status made = MakeOrFindDirectory(session_.client(), path); !made.ok()) return made;
    ++session_.progress().directories;
    ancestors_.emplace(node.st_dev, node.st_ino);
    for (const std::string& name : *names) {
      if (session_.stopped()) break;
      session_.Check(PutNode(below, name, JoinPath(path, name)));
    }
    ancestors_.erase({node.st_dev, node.st_ino});
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<LocalFile> OpenIn(const LocalFile& directory, const std::string& name,
                                   int flags) const {
    return LocalFile::Open(directory.fd(), name, flags | (flags_.follow_links ? 0 : O_NOFOLLOW),
                           JoinPath(directory.path(), name));
  }

  absl::StatusOr<Paths> ListUnlessAncestor(const std::string& below, const struct stat& node) {
    const absl::StatusOr<LocalTree::Directory> directory = tree_.Enter(below);
    if (!directory.ok()) return directory.status();
    if (ancestors_.contains({node.st_dev, node.st_ino})) {
      return CannotPut((*directory)->path(), "it leads back to a directory that holds it");
    }
    return LocalNames(**directory);
  }

  // Fails for anything but a directory or a regular file.
  absl::StatusOr<struct stat> Examine(const LocalFile& directory, const std::string& name) const {
    const std::string local = JoinPath(directory.path(), name);
    struct stat node = {};
    if (fstatat(directory.fd(), name.c_str(), &node, AT_SYMLINK_NOFOLLOW) != 0) {
      return FileError("cannot put", local, errno);
    }
    if (S_ISLNK(node.st_mode)) {
      if (!flags_.follow_links) {
        return CannotPut(local, "it is a symbolic link; to store what it leads to, use put -rL");
      }
      if (fstatat(directory.fd(), name.c_str(), &node, 0) != 0) {
        return errno == ENOENT ? CannotPut(local, "it is a symbolic link to nothing")
                               : FileError("cannot put", local, errno);
      }
    }
    if (S_ISDIR(node.st_mode) || S_ISREG(node.st_mode)) return node;
    return CannotPut(local, "it is a device, a pipe or a socket");
  }

  absl::Status PutNode(const std::string& below, const std::string& name, const std::string& path) {
    if (absl::Status valid = Path::Parse(path).status(); !valid.ok()) return valid;
    absl::StatusOr<LocalTree::Directory> parent = tree_.Enter(below);
    if (!parent.ok()) return parent.status();
    const absl::StatusOr<struct stat> node = Examine(**parent, name);
    if (!node.ok()) return node.status();
    if (S_ISDIR(node->st_mode)) {
      parent->reset();  // Otherwise a descriptor would stay open for each level of the tree.
      return PutDirectory(JoinPath(below, name), *node, path);
    }
    jobs_.Add(
        static_cast<uint64_t>(node->st_size),
        [this, directory = *parent, name, path] { return PutFile(*directory, name, path); },
        [this](const absl::Status& outcome) {
          if (session_.Check(outcome)) ++session_.progress().files;
        });
    return absl::OkStatus();
  }

  absl::Status PutFile(const LocalFile& directory, const std::string& name,
                       const std::string& path) const {
    // Without O_NONBLOCK, a pipe that has taken the file's place would block the open.
    const absl::StatusOr<LocalFile> file = OpenIn(directory, name, O_RDONLY | O_NONBLOCK);
    if (!file.ok()) return file.status();
    struct stat node = {};
    if (fstat(file->fd(), &node) != 0) return FileError("cannot put", file->path(), errno);
    if (!S_ISREG(node.st_mode)) return CannotPut(file->path(), "it is no longer a regular file");
    return Upload(session_, *file, path,
                  {.storage_class = flags_.storage_class,
                   .expected_size = static_cast<uint64_t>(node.st_size),
                   .replicas = flags_.replicas});
  }

  Session& session_;
  JobQueue& jobs_;
  const Flags& flags_;
  LocalTree tree_;
  std::set<std::pair<dev_t, ino_t>> ancestors_;
};

// Returns an empty name for `/`, `.` and `..`, whose contents go straight into the target.
std::string_view SourceName(std::string_view local) {
  while (local.ends_with('/')) local.remove_suffix(1);
  const std::string_view name = local.substr(local.rfind('/') + 1);
  return name == "." || name == ".." ? std::string_view() : name;
}

absl::Status PutTree(Session& session, LocalFile root, const struct stat& node,
                     const std::string& path, const Flags& flags) {
  absl::StatusOr<darpc::WorkerPool> pool = JobQueue::StartPool();
  if (!pool.ok()) return pool.status();
  JobQueue jobs(*std::move(pool));
  TreeUpload upload(session, jobs, std::move(root), flags);
  absl::Status walked = upload.PutDirectory("", node, path);
  jobs.Finish();
  return walked;
}

absl::Status PutPath(Session& session, const std::string& local, const std::string& target,
                     const Flags& flags) {
  absl::StatusOr<LocalFile> source = LocalFile::OpenOperand(local, O_RDONLY);
  if (!source.ok()) return source.status();
  struct stat node = {};
  if (fstat(source->fd(), &node) != 0) return FileError("cannot put", source->path(), errno);
  if (S_ISDIR(node.st_mode) && !flags.recursive) {
    return CannotPut(source->path(), "it is a directory; use put -r");
  }
  const absl::StatusOr<std::string> path = RemoteTarget(
      session.client(), local != kStandardStream ? std::optional(SourceName(local)) : std::nullopt,
      target);
  if (!path.ok()) return path.status();

  // Stdin may be part of the way through a file.
  const off_t left = S_ISREG(node.st_mode) ? node.st_size - lseek(source->fd(), 0, SEEK_CUR) : 0;
  const auto size = static_cast<uint64_t>(std::max<off_t>(left, 0));
  session.progress().Start("stored", size);
  if (S_ISDIR(node.st_mode)) return PutTree(session, *std::move(source), node, *path, flags);
  absl::Status stored = Upload(
      session, *source, *path,
      {.storage_class = flags.storage_class, .expected_size = size, .replicas = flags.replicas});
  if (stored.ok()) ++session.progress().files;
  return stored;
}

}  // namespace

// A signal needs no handling: the NameNode drops an unfinished file with its connection.
void Put(Session& session, const std::string& local, const std::string& path, const Flags& flags) {
  session.Check(PutPath(session, local, path, flags));
  FinishCopy(session);
}

}  // namespace namenode::commands
