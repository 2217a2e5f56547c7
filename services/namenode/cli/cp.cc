// The command cp, which copies within the store. The bytes pass through this program.

#include <utility>

#include "absl/strings/str_cat.h"
#include "services/namenode/cli/commands.h"
#include "services/namenode/cli/copy.h"
#include "services/namenode/cli/format.h"
#include "services/namenode/cli/job_queue.h"
#include "services/namenode/cli/walk.h"
#include "services/namenode/common/path.h"

namespace namenode::commands {
namespace {

absl::Status CopyStoredFile(Session& session, const std::string& source, uint64_t size,
                            const std::string& target, const Flags& flags) {
  const WriteOptions options = {
      .storage_class = flags.storage_class, .expected_size = size, .replicas = flags.replicas};
  absl::StatusOr<FileWriter> writer = session.client().OpenWriter(target, options).Get();
  if (!writer.ok()) return writer.status();
  absl::Status copied =
      Download(session, source, [&](std::string_view piece) { return writer->Write(piece).Get(); });
  if (copied.ok()) copied = writer->Close().Get().status();
  if (copied.ok()) ++session.progress().files;
  return copied;
}

absl::Status CopyStoredTree(Session& session, JobQueue& jobs, const std::string& source,
                            const std::string& target, const Flags& flags) {
  if (absl::Status made = MakeOrFindDirectory(session.client(), target); !made.ok()) return made;
  ++session.progress().directories;
  return ForEachEntry(session, source, [&](const Entry& entry) {
    const std::string from = JoinPath(source, entry.name());
    const std::string to = JoinPath(target, entry.name());
    if (IsDirectory(entry.attributes())) {
      session.Check(CopyStoredTree(session, jobs, from, to, flags));
      return;
    }
    const uint64_t size = entry.attributes().size();
    jobs.Add(
        size,
        [&session, &flags, from, size, to] {
          return CopyStoredFile(session, from, size, to, flags);
        },
        [&session](const absl::Status& outcome) { session.Check(outcome); });
  });
}

absl::Status CopyStoredPath(Session& session, const std::string& text, const std::string& target,
                            const Flags& flags) {
  const absl::StatusOr<Path> path = Path::Parse(text);
  if (!path.ok()) return path.status();
  const absl::StatusOr<Attributes> node = session.client().Stat(text).Get();
  if (!node.ok()) return node.status();
  const absl::StatusOr<std::string> to =
      RemoteTarget(session.client(), path->depth() > 0 ? path->last_name() : "", target);
  if (!to.ok()) return to.status();

  const std::string from = path->ToString();
  const auto refuse = [&](const char* why) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot copy ", QuotePath(from), " to ", QuotePath(*to), ": ", why));
  };
  if (*to == from) return refuse("they are the same");
  session.progress().Start("copied", node->size());
  if (!IsDirectory(*node)) return CopyStoredFile(session, from, node->size(), *to, flags);
  if (!flags.recursive) return refuse("it is a directory; use cp -r");
  if (to->starts_with(JoinPath(from, "")))
    return refuse("a directory cannot be copied into itself");

  absl::StatusOr<darpc::WorkerPool> pool = JobQueue::StartPool();
  if (!pool.ok()) return pool.status();
  JobQueue jobs(*std::move(pool));
  absl::Status walked = CopyStoredTree(session, jobs, from, *to, flags);
  jobs.Finish();
  return walked;
}

}  // namespace

void Copy(Session& session, const std::string& source, const std::string& target,
          const Flags& flags) {
  session.Check(CopyStoredPath(session, source, target, flags));
  FinishCopy(session);
}

}  // namespace namenode::commands
