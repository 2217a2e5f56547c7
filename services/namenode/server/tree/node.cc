#include "services/namenode/server/tree/node.h"

#include <sanitizer/asan_interface.h>

#include <memory_resource>
#include <new>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "services/namenode/common/mutex.h"
#include "services/namenode/server/tree/huge_pages.h"

namespace namenode {
namespace {

// The memory of all nodes. That of a freed node is used for the next one.
class NodePool {
 public:
  void* Allocate() {
    const MutexLock lock(mutex_);
    if (free_ == nullptr) return memory_.allocate(sizeof(Node), alignof(Node));
    ASAN_UNPOISON_MEMORY_REGION(free_, sizeof(Node));
    return std::exchange(free_, free_->next);
  }

  void Free(void* node) {
    const MutexLock lock(mutex_);
    free_ = new (node) FreeNode{free_};
    ASAN_POISON_MEMORY_REGION(free_, sizeof(Node));
  }

 private:
  struct FreeNode {
    FreeNode* next;
  };

  Mutex mutex_;
  std::pmr::monotonic_buffer_resource memory_ ABSL_GUARDED_BY(mutex_){HugePages()};
  FreeNode* free_ ABSL_GUARDED_BY(mutex_) = nullptr;
};

// The pool is never destroyed, so that a tree may be destroyed while the process exits.
NodePool& Pool() {
  static auto* const pool = new NodePool;
  return *pool;
}

}  // namespace

void* Node::operator new(size_t /*size*/) { return Pool().Allocate(); }

void Node::operator delete(void* node) { Pool().Free(node); }

}  // namespace namenode
