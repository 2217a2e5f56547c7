#include "services/namenode/tree.h"

#include <algorithm>
#include <mutex>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "services/namenode/protocol.h"

namespace namenode {
namespace {

// The nodes along a path, as far as they exist. Element i is the node of the first i names.
using Trail = absl::InlinedVector<Node*, 8>;

bool Arrives(const Trail& trail, const Path& path) { return trail.size() > path.depth(); }

// Turns a reason into "cannot ACTION PATH: REASON".
absl::Status Cannot(const char* action, const std::string& subject, const absl::Status& reason) {
  return {reason.code(), absl::StrCat("cannot ", action, " ", subject, ": ", reason.message())};
}

absl::Status NotADirectory(const Path& path) {
  return absl::FailedPreconditionError(Show(path) + " is a file, not a directory");
}

// Fails only if the path takes a file for a directory.
absl::StatusOr<Trail> Walk(Node& root, const Path& path) {
  Trail trail = {&root};
  for (size_t i = 0; i < path.depth(); ++i) {
    const auto& children = trail.back()->children;
    const auto child = children.find(path.name(i));
    if (child == children.end()) break;
    const bool directory_wanted = i + 1 < path.depth() || path.wants_directory();
    if (directory_wanted && !child->second->is_directory())
      return NotADirectory(path.Prefix(i + 1));
    trail.push_back(child->second.get());
  }
  return trail;
}

absl::StatusOr<Trail> WalkToNode(Node& root, const Path& path) {
  absl::StatusOr<Trail> trail = Walk(root, path);
  if (!trail.ok() || Arrives(*trail, path)) return trail;
  if (trail->size() == path.depth()) return absl::NotFoundError("no such file or directory");
  return absl::NotFoundError(Show(path.Prefix(trail->size())) + " does not exist");
}

// The trail ends at the node if there is one, and at its parent if not.
absl::StatusOr<Trail> WalkToParent(Node& root, const Path& path) {
  absl::StatusOr<Trail> trail = Walk(root, path);
  if (!trail.ok() || trail->size() >= path.depth()) return trail;
  return absl::NotFoundError(Show(path.Prefix(trail->size())) +
                             " does not exist; make that directory first");
}

// Accounts for the node at the end of `trail` in the reach of each directory above it.
void ExtendReach(const Trail& trail, const Path& path) {
  size_t reach = trail.back()->reach;
  for (size_t i = path.depth(); i-- > 0;) {
    reach += 1 + path.name(i).size();
    trail[i]->reach = std::max(trail[i]->reach, reach);
  }
}

// Adds `node` to the directory at the end of `trail`, under the next name of `path`.
void Attach(Trail& trail, const Path& path, std::unique_ptr<Node> node) {
  Node& parent = *trail.back();
  const std::string_view name = path.name(trail.size() - 1);
  trail.push_back(node.get());
  parent.modified_ns = node->modified_ns;
  parent.children.emplace(name, std::move(node));
}

Attributes AttributesOf(const Node& node) {
  Attributes attributes;
  attributes.set_id(node.id);
  attributes.set_type(node.is_directory() ? NODE_TYPE_DIRECTORY : NODE_TYPE_FILE);
  attributes.set_modified_ns(node.modified_ns);
  attributes.set_entries(node.children.size());
  return attributes;
}

absl::Status TrailingSlashOnFile() {
  return absl::FailedPreconditionError(
      "a path that ends in / names a directory, and there is none; make it, or drop the /");
}

// Whether `source` may take the place `to`, where something else may be already.
absl::Status CheckDestination(const Node& source, const Trail& trail, const Path& to) {
  if (std::ranges::find(trail, &source) != trail.end()) {
    return absl::FailedPreconditionError("a directory cannot move into itself");
  }
  if (Arrives(trail, to)) {
    const Node& target = *trail.back();
    if (source.is_directory() && !target.is_directory()) return NotADirectory(to);
    if (!source.is_directory() && target.is_directory()) {
      return absl::FailedPreconditionError(Show(to) +
                                           " is a directory, which a file cannot replace");
    }
    if (!target.children.empty()) {
      return absl::FailedPreconditionError(Show(to) + " is not empty; remove it first");
    }
  }
  if (to.wants_directory() && !source.is_directory()) return TrailingSlashOnFile();
  if (to.length() > kMaxPathBytes || source.ReachesBeyond(kMaxPathBytes - to.length())) {
    return absl::FailedPreconditionError(absl::StrCat("a path would grow past the limit of ",
                                                      kMaxPathBytes,
                                                      " bytes; choose a shorter destination"));
  }
  return absl::OkStatus();
}

}  // namespace

Tree::Tree(Clock clock)
    : clock_(std::move(clock)),
      root_(std::make_unique<Node>(next_id_++, Node::Kind::kDirectory, NowNs())) {}

absl::StatusOr<Attributes> Tree::Mkdir(std::string_view path, bool parents) {
  const absl::StatusOr<Path> parsed = Path::Parse(path);
  if (!parsed.ok()) return parsed.status();
  const std::unique_lock lock(mutex_);
  absl::StatusOr<Attributes> made = MkdirLocked(*parsed, parents);
  if (!made.ok()) return Cannot("make directory", Show(path), made.status());
  return made;
}

absl::StatusOr<Attributes> Tree::MkdirLocked(const Path& path, bool parents) {
  absl::StatusOr<Trail> trail = parents ? Walk(*root_, path) : WalkToParent(*root_, path);
  if (!trail.ok()) return trail.status();
  if (Arrives(*trail, path) && !(parents && trail->back()->is_directory())) {
    return absl::AlreadyExistsError("it already exists");
  }
  const int64_t now = NowNs();
  while (!Arrives(*trail, path)) {
    Attach(*trail, path, std::make_unique<Node>(next_id_++, Node::Kind::kDirectory, now));
  }
  ExtendReach(*trail, path);
  return AttributesOf(*trail->back());
}

absl::StatusOr<Attributes> Tree::Create(std::string_view path, bool touch) {
  const absl::StatusOr<Path> parsed = Path::Parse(path);
  if (!parsed.ok()) return parsed.status();
  const std::unique_lock lock(mutex_);
  absl::StatusOr<Attributes> made = CreateLocked(*parsed, touch);
  if (!made.ok()) return Cannot("create", Show(path), made.status());
  return made;
}

absl::StatusOr<Attributes> Tree::CreateLocked(const Path& path, bool touch) {
  absl::StatusOr<Trail> trail = WalkToParent(*root_, path);
  if (!trail.ok()) return trail.status();
  if (Arrives(*trail, path)) {
    if (!touch) return absl::AlreadyExistsError("it already exists");
    trail->back()->modified_ns = NowNs();
  } else {
    if (path.wants_directory()) return TrailingSlashOnFile();
    Attach(*trail, path, std::make_unique<Node>(next_id_++, Node::Kind::kFile, NowNs()));
    ExtendReach(*trail, path);
  }
  return AttributesOf(*trail->back());
}

absl::StatusOr<Attributes> Tree::Stat(std::string_view path) const {
  const absl::StatusOr<Path> parsed = Path::Parse(path);
  if (!parsed.ok()) return parsed.status();
  const std::shared_lock lock(mutex_);
  const absl::StatusOr<Trail> trail = WalkToNode(*root_, *parsed);
  if (!trail.ok()) return Cannot("find", Show(path), trail.status());
  return AttributesOf(*trail->back());
}

absl::Status Tree::List(std::string_view path, std::string_view after, Visitor visit) const {
  const absl::StatusOr<Path> parsed = Path::Parse(path);
  if (!parsed.ok()) return parsed.status();
  const std::shared_lock lock(mutex_);
  const absl::StatusOr<Trail> trail = WalkToNode(*root_, *parsed);
  if (!trail.ok()) return Cannot("list", Show(path), trail.status());
  if (!trail->back()->is_directory()) return Cannot("list", Show(path), NotADirectory(*parsed));
  const auto& children = trail->back()->children;
  for (auto entry = children.upper_bound(after); entry != children.end(); ++entry) {
    if (!visit(entry->first, AttributesOf(*entry->second))) break;
  }
  return absl::OkStatus();
}

absl::Status Tree::Rename(std::string_view from, std::string_view to, bool into_directory) {
  const absl::StatusOr<Path> source = Path::Parse(from);
  if (!source.ok()) return source.status();
  absl::StatusOr<Path> destination = Path::Parse(to);
  if (!destination.ok()) return destination.status();
  const std::unique_lock lock(mutex_);
  const absl::Status status = RenameLocked(*source, *std::move(destination), into_directory);
  if (!status.ok()) return Cannot("move", Show(from) + " to " + Show(to), status);
  return absl::OkStatus();
}

absl::Status Tree::RenameLocked(const Path& from, Path to, bool into_directory) {
  if (from.depth() == 0) return absl::FailedPreconditionError("the root cannot move");
  const absl::StatusOr<Trail> old_trail = WalkToNode(*root_, from);
  if (!old_trail.ok()) return old_trail.status();
  Node& source = *old_trail->back();

  absl::StatusOr<Trail> trail = WalkToParent(*root_, to);
  if (into_directory && trail.ok() && Arrives(*trail, to) && trail->back()->is_directory()) {
    to = to.Child(from.last_name());
    trail = WalkToParent(*root_, to);
  }
  if (!trail.ok()) return trail.status();
  if (Arrives(*trail, to) && trail->back() == &source) return absl::OkStatus();
  if (absl::Status status = CheckDestination(source, *trail, to); !status.ok()) return status;

  // The new entry is made before the old one goes, so even a lack of memory loses nothing.
  trail->resize(to.depth() + 1);
  trail->back() = &source;
  Node& new_parent = *(*trail)[to.depth() - 1];
  Node& old_parent = *(*old_trail)[from.depth() - 1];
  std::unique_ptr<Node>& place = new_parent.children[std::string(to.last_name())];
  const auto old_entry = old_parent.children.find(from.last_name());
  place = std::move(old_entry->second);
  old_parent.children.erase(old_entry);
  old_parent.modified_ns = new_parent.modified_ns = NowNs();
  ExtendReach(*trail, to);
  return absl::OkStatus();
}

absl::Status Tree::Remove(std::string_view path, bool recursive) {
  const absl::StatusOr<Path> parsed = Path::Parse(path);
  if (!parsed.ok()) return parsed.status();
  std::unique_lock lock(mutex_);
  const absl::StatusOr<std::unique_ptr<Node>> removed = DetachLocked(*parsed, recursive);
  lock.unlock();  // Other threads need not wait while a large subtree is freed.
  if (!removed.ok()) return Cannot("remove", Show(path), removed.status());
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Node>> Tree::DetachLocked(const Path& path, bool recursive) {
  if (path.depth() == 0) return absl::FailedPreconditionError("the root always exists");
  const absl::StatusOr<Trail> trail = WalkToNode(*root_, path);
  if (!trail.ok()) return trail.status();
  if (!recursive && !trail->back()->children.empty()) {
    return absl::FailedPreconditionError("it is not empty; remove it recursively");
  }
  Node& parent = *(*trail)[path.depth() - 1];
  parent.modified_ns = NowNs();
  return std::move(parent.children.extract(parent.children.find(path.last_name())).mapped());
}

}  // namespace namenode
