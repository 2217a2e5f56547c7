#include "services/namenode/cli/walk.h"

#include "absl/strings/str_cat.h"
#include "services/namenode/cli/interruption.h"
#include "services/namenode/common/path.h"

namespace namenode {
namespace {

absl::Status CheckEntryName(const std::string& directory, const std::string& name) {
  if (!name.empty() && name.find('/') == std::string::npos &&
      Path::Parse(JoinPath(directory, name)).ok()) {
    return absl::OkStatus();
  }
  return absl::InternalError(absl::StrCat("skipped ", QuotePath(name), " in ", QuotePath(directory),
                                          ": no node can have that name; the NameNode is faulty"));
}

}  // namespace

std::string JoinPath(std::string_view directory, std::string_view name) {
  std::string path(directory);
  if (!path.empty() && !path.ends_with('/')) path += '/';
  return path.append(name);
}

absl::Status ForEachEntry(Session& session, const std::string& directory,
                          absl::FunctionRef<void(const Entry& entry)> visit) {
  for (std::string after; !session.stopped();) {
    const absl::StatusOr<ListReply> page =
        GetUnlessInterrupted(session.client().List(directory, after));
    if (!page.ok()) return page.status();
    for (const Entry& entry : page->entries()) {
      if (session.stopped()) break;
      if (session.Check(CheckEntryName(directory, entry.name()))) visit(entry);
    }
    if (!page->more()) break;
    after = page->entries().rbegin()->name();
  }
  return absl::OkStatus();
}

}  // namespace namenode
