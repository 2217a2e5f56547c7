#include "tests/namenode/server/model.h"

#include <algorithm>

namespace namenode {
namespace {

using Code = absl::StatusCode;

// Returns the error that a missing or non-directory ancestor of `path` causes.
Code CheckParents(const Listing& model, const std::string& path) {
  for (size_t end = 2; end < path.size(); end += 2) {
    const auto found = model.find(path.substr(0, end));
    if (found == model.end()) return Code::kNotFound;
    if (!found->second) return Code::kFailedPrecondition;
  }
  return Code::kOk;
}

Code CheckExists(const Listing& model, const std::string& path) {
  const Code parents = CheckParents(model, path);
  return parents != Code::kOk || model.contains(path) ? parents : Code::kNotFound;
}

bool HasEntries(const Listing& model, const std::string& path) {
  return std::ranges::any_of(model,
                             [&](auto& entry) { return entry.first.starts_with(path + "/"); });
}

Code ModelMkdir(Listing& model, const std::string& path, bool parents) {
  const Code above = CheckParents(model, path);
  if (above != Code::kOk && !(parents && above == Code::kNotFound)) return above;
  if (model.contains(path) && !(parents && model[path])) return Code::kAlreadyExists;
  for (size_t end = 2; end <= path.size(); end += 2) model[path.substr(0, end)] = true;
  return Code::kOk;
}

Code ModelRename(Listing& model, const std::string& from, const std::string& to) {
  if (const Code code = CheckExists(model, from); code != Code::kOk) return code;
  if (const Code code = CheckParents(model, to); code != Code::kOk) return code;
  if (from == to) return Code::kOk;
  if (to.starts_with(from) || HasEntries(model, to)) return Code::kFailedPrecondition;
  if (model.contains(to) && model[to] != model[from]) return Code::kFailedPrecondition;
  Listing moved;
  for (const auto& [path, is_directory] : model) {
    moved[path.starts_with(from) ? to + path.substr(from.size()) : path] = is_directory;
  }
  model = moved;
  return Code::kOk;
}

}  // namespace

Operation Operation::From(uint64_t random) {
  const auto pick = [&](uint64_t choices) {
    return std::exchange(random, random / choices) % choices;
  };
  const auto path = [&] {
    std::string text;
    for (uint64_t depth = pick(3) + 1; depth > 0; --depth) text += pick(2) == 0 ? "/a" : "/b";
    return text;
  };
  return {static_cast<Kind>(pick(6)), path(), path(), pick(2) == 0};
}

absl::StatusCode Operation::Run(const BlockingClient& caller, const std::string& top) const {
  switch (kind) {
    case Kind::kMkdir:
      return caller.Mkdir(top + path, flag).status().code();
    case Kind::kCreate:
      return caller.Create(top + path, flag).status().code();
    case Kind::kReplace: {
      const absl::StatusOr<Lease> lease = caller.Open(top + path, WRITE_MODE_REPLACE);
      if (!lease.ok()) return lease.status().code();
      const absl::Status committed = caller.Commit(*lease, {}, 0).status();
      if (!committed.ok()) {
        AbandonRequest request;
        request.set_epoch(lease->epoch());
        caller.stub().Abandon(request).Get().IgnoreError();  // The NameNode may have been killed.
      }
      return committed.code();
    }
    case Kind::kRename:
      return caller.Rename(top + path, top + to).code();
    case Kind::kRemove:
      return caller.Remove(top + path, flag).code();
    case Kind::kStat:
      break;
  }
  return caller.Stat(top + path).status().code();
}

absl::StatusCode Operation::Run(Listing& model) const {
  if (kind == Kind::kMkdir) return ModelMkdir(model, path, flag);
  if (kind == Kind::kRename) return ModelRename(model, path, to);
  if (kind == Kind::kCreate || kind == Kind::kReplace) {
    if (const Code code = CheckParents(model, path); code != Code::kOk) return code;
    const auto [entry, added] = model.try_emplace(path, false);
    if (kind == Kind::kReplace) return entry->second ? Code::kFailedPrecondition : Code::kOk;
    return added || flag ? Code::kOk : Code::kAlreadyExists;
  }
  const Code exists = CheckExists(model, path);
  if (kind == Kind::kStat || exists != Code::kOk) return exists;
  if (!flag && HasEntries(model, path)) return Code::kFailedPrecondition;
  std::erase_if(model, [&](const auto& entry) { return entry.first.starts_with(path); });
  return Code::kOk;
}

std::ostream& operator<<(std::ostream& out, const Operation& operation) {
  return out << "kind " << static_cast<int>(operation.kind) << ' ' << operation.path << ' '
             << operation.to << ' ' << operation.flag;
}

}  // namespace namenode
