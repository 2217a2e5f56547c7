// The commands get and cat.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "services/namenode/cli/commands.h"
#include "services/namenode/cli/copy.h"
#include "services/namenode/cli/format.h"
#include "services/namenode/cli/interruption.h"
#include "services/namenode/cli/job_queue.h"
#include "services/namenode/cli/local_tree.h"
#include "services/namenode/cli/staged_file.h"
#include "services/namenode/cli/walk.h"
#include "services/namenode/common/file.h"
#include "services/namenode/common/path.h"

namespace namenode::commands {
namespace {

// Makes a write to a closed pipe an error, where SIGPIPE would silently end the process.
void IgnoreSigpipe() { std::signal(SIGPIPE, SIG_IGN); }

absl::Status DownloadTo(Session& session, const std::string& path, const LocalFile& to) {
  return Download(session, path, [&to](std::string_view piece) { return to.Write(piece); });
}

absl::Status GetFile(Session& session, const std::string& path, const LocalFile& directory,
                     const std::string& name, PublishedFiles& published) {
  const absl::StatusOr<std::unique_ptr<StagedFile>> staged = StagedFile::Create(directory, name);
  if (!staged.ok()) return staged.status();
  absl::Status outcome = DownloadTo(session, path, (*staged)->file());
  if (outcome.ok()) outcome = (*staged)->Publish(published);
  if (outcome.ok()) ++session.progress().files;
  return outcome;
}

// Follows no symbolic link, so that get writes nothing outside its destination.
absl::StatusOr<LocalFile> MakeOrOpenDirectory(const LocalFile& parent, const std::string& name) {
  constexpr int kFlags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  std::string path = JoinPath(parent.path(), name);
  int fd = openat(parent.fd(), name.c_str(), kFlags);
  if (fd < 0 && errno == ENOENT &&
      (mkdirat(parent.fd(), name.c_str(), 0777) == 0 || errno == EEXIST)) {
    fd = openat(parent.fd(), name.c_str(), kFlags);
  }
  if (fd >= 0) return LocalFile(fd, std::move(path));
  if (errno != ENOTDIR) return FileError("cannot make the directory", path, errno);
  struct stat node = {};
  fstatat(parent.fd(), name.c_str(), &node, AT_SYMLINK_NOFOLLOW);
  return absl::FailedPreconditionError(
      "cannot make the directory " + QuotePath(path) +
      (S_ISLNK(node.st_mode) ? ": it is a symbolic link, which get does not follow; remove it"
                             : ": a file is there; remove it"));
}

// Fetches a tree into a local directory. The main thread walks, and the JobQueue copies the files.
class TreeDownload {
 public:
  TreeDownload(Session& session, JobQueue& jobs, LocalFile root)
      : session_(session), jobs_(jobs), tree_(std::move(root), MakeOrOpenDirectory) {}

  // `below` is the local directory's path in the tree.
  absl::Status GetDirectory(const std::string& path, const std::string& below) {
    if (absl::Status made = tree_.Enter(below).status(); !made.ok()) return made;
    directories_.insert(below);
    ++session_.progress().directories;
    return ForEachEntry(session_, path, [&](const Entry& entry) {
      const std::string child = JoinPath(path, entry.name());
      if (IsDirectory(entry.attributes())) {
        session_.Check(GetDirectory(child, JoinPath(below, entry.name())));
        return;
      }
      const absl::StatusOr<LocalTree::Directory> entered = tree_.Enter(below);
      if (!session_.Check(entered.status())) return;
      jobs_.Add(
          entry.attributes().size(),
          [this, child, directory = *entered, name = entry.name()] {
            return GetFile(session_, child, *directory, name, published_);
          },
          [this](const absl::Status& outcome) { session_.Check(outcome); });
    });
  }

  // Waits for the files, and then syncs each directory once.
  void Finish() {
    jobs_.Finish();
    for (const std::string& below : directories_) {
      if (Interrupted()) return;
      const absl::StatusOr<LocalTree::Directory> directory = tree_.Enter(below);
      session_.Check(directory.ok() ? (*directory)->SyncEntries() : directory.status());
    }
  }

 private:
  Session& session_;
  JobQueue& jobs_;
  LocalTree tree_;
  PublishedFiles published_;
  std::set<std::string> directories_ = {""};  // Those that may have new entries.
};

absl::Status GetTree(Session& session, const std::string& path, LocalFile directory,
                     const std::string& name) {
  absl::StatusOr<darpc::WorkerPool> pool = JobQueue::StartPool();
  if (!pool.ok()) return pool.status();
  JobQueue jobs(*std::move(pool));
  TreeDownload download(session, jobs, std::move(directory));
  absl::Status walked = download.GetDirectory(path, name);
  download.Finish();
  return walked;
}

// Returns the directory and the name that `source` gets when it is copied to `local`. Links in
// `local` itself are followed, since the user named them.
absl::StatusOr<std::pair<std::string, std::string>> LocalTarget(const Path& source, bool is_tree,
                                                                const std::string& local) {
  namespace fs = ::std::filesystem;
  std::error_code error;
  if (fs::is_directory(local, error)) {
    return std::pair(local, std::string(source.depth() > 0 ? source.last_name() : ""));
  }
  fs::path target = local;
  if (is_tree && !target.has_filename()) target = target.parent_path();
  if (!target.has_filename()) return FileError("cannot write", local, error.value());
  if (fs::is_symlink(target, error)) {
    target = fs::canonical(target, error);
    if (error) return FileError("cannot follow the symbolic link", local, error.value());
  }
  return std::pair(target.parent_path().native(), target.filename().native());
}

// Whether `local` is a device or a pipe, which is written to and not replaced.
bool IsStream(const std::string& local) {
  struct stat node = {};
  return stat(local.c_str(), &node) == 0 && !S_ISREG(node.st_mode) && !S_ISDIR(node.st_mode);
}

absl::Status GetToStream(Session& session, const std::string& path, const std::string& local) {
  const absl::StatusOr<LocalFile> stream = LocalFile::OpenOperand(local, O_WRONLY);
  absl::Status outcome = stream.ok() ? DownloadTo(session, path, *stream) : stream.status();
  if (outcome.ok()) ++session.progress().files;
  return outcome;
}

absl::Status GetPath(Session& session, const std::string& text, const std::string& local,
                     const Flags& flags) {
  const absl::StatusOr<Path> path = Path::Parse(text);
  if (!path.ok()) return path.status();
  const absl::StatusOr<Attributes> node = session.client().Stat(text).Get();
  if (!node.ok()) return node.status();
  const bool is_tree = IsDirectory(*node);
  // A descriptor is written to as it is, even if it leads to a plain file.
  const bool is_descriptor = DescriptorNamed(local, O_WRONLY).has_value();
  if (is_tree && (!flags.recursive || is_descriptor)) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot get ", QuotePath(text), ": it is a directory; ",
                     flags.recursive ? "name a local one for it" : "use get -r"));
  }
  session.progress().Start("read", node->size());
  if (!is_tree && (is_descriptor || IsStream(local))) {
    return GetToStream(session, text, local);
  }

  const auto target = LocalTarget(*path, is_tree, local);
  if (!target.ok()) return target.status();
  const auto& [parent, name] = *target;
  absl::StatusOr<LocalFile> directory =
      LocalFile::Open(AT_FDCWD, parent.empty() ? "." : parent, O_PATH | O_DIRECTORY, parent);
  if (!directory.ok()) return directory.status();
  const DeferredInterruption deferred;  // A signal waits until the staged files are gone.
  if (is_tree) return GetTree(session, path->ToString(), *std::move(directory), name);
  PublishedFiles published;
  absl::Status fetched = GetFile(session, text, *directory, name, published);
  return fetched.ok() ? directory->SyncEntries() : fetched;
}

}  // namespace

void Get(Session& session, const std::string& path, const std::string& local, const Flags& flags) {
  IgnoreSigpipe();
  session.Check(GetPath(session, path, local, flags));
  if (DescriptorNamed(local, O_WRONLY) != STDOUT_FILENO) FinishCopy(session);
}

void Cat(Session& session, const Paths& paths) {
  IgnoreSigpipe();
  const absl::StatusOr<LocalFile> out = LocalFile::Inherited(STDOUT_FILENO, "stdout");
  if (!session.Check(out.status())) return;
  absl::Status written;
  for (const std::string& path : paths) {
    if (session.stopped() || !written.ok()) return;
    session.Check(Download(session, path,
                           [&](std::string_view piece) { return written = out->Write(piece); }));
  }
}

}  // namespace namenode::commands
