#include "src/loop/callback_dispatch.h"

#include <deque>

namespace darpc::internal {

void RunOffLoop(Closure task) {
  constexpr int kMaxDepth = 32;
  thread_local int depth = 0;
  thread_local std::deque<Closure>* deferred = nullptr;
  if (depth == kMaxDepth) return deferred->push_back(std::move(task));

  std::deque<Closure> queue;
  if (depth++ == 0) deferred = &queue;
  RunGuarded("a callback", task);
  for (; !queue.empty(); queue.pop_front()) RunGuarded("a callback", queue.front());
  if (--depth == 0) deferred = nullptr;
}

}  // namespace darpc::internal
