#include "services/namenode/server/tree/tree.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace namenode {
namespace {

// These include the entries in the indexes, and a block's records with its datanodes.
constexpr uint64_t kBytesPerNode = 192;
constexpr uint64_t kBytesPerExtent = 200;

uint64_t BytesOf(const Node& node) {
  const uint64_t extents = node.is_directory() ? 0 : node.extents().size();
  return kBytesPerNode + node.name.size() + extents * kBytesPerExtent;
}

}  // namespace

Tree::Tree(int64_t now_ns, uint64_t max_bytes)
    : max_bytes_(max_bytes),
      root_(&AddToTop(NodeId::kRoot, "root", now_ns)),
      trash_(&AddToTop(NodeId::kTrash, "trash", now_ns)) {}

Node& Tree::AddToTop(NodeId id, std::string_view name, int64_t now_ns) {
  return Link(std::make_unique<Node>(Node{.name = Name(name.begin(), name.end()),
                                          .id = id,
                                          .modified_ns = now_ns,
                                          .content = Node::Entries()}),
              top_);
}

Node& Tree::Link(std::unique_ptr<Node> node, Node& parent) {
  Node& linked = *node;
  bytes_ += BytesOf(linked);
  linked.parent = &parent;
  auto& entries = std::get<Node::Entries>(parent.content);
  entries.insert(entries.end(), &linked);  // The hint is right while a store loads.
  IndexFor(linked).Insert(std::move(node));
  return linked;
}

std::unique_ptr<Node> Tree::Unlink(Node& node) {
  std::unique_ptr<Node> unlinked = IndexFor(node).Extract(node);
  std::get<Node::Entries>(node.parent->content).erase(&node);
  node.parent = nullptr;
  bytes_ -= BytesOf(node);
  return unlinked;
}

void Tree::SwapExtentsFrom(Node& file, size_t start, Extents& tail) {
  bytes_ -= BytesOf(file);
  auto& extents = std::get<Extents>(file.content);
  Extents old_tail(extents.begin() + static_cast<ptrdiff_t>(start), extents.end());
  extents.resize(start);
  extents.insert(extents.end(), tail.begin(), tail.end());
  tail = std::move(old_tail);
  bytes_ += BytesOf(file);
}

absl::Status Tree::CheckRoom() const {
  if (bytes_ < max_bytes_) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the namespace is full: it takes ", max_bytes_,
                   " bytes of the NameNode's memory; remove files, or raise --max-namespace-size"));
}

}  // namespace namenode
