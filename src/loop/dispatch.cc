#include "src/loop/dispatch.h"

#include <deque>

namespace darpc::internal {

void RunOffLoop(Closure task) {
  constexpr int kMaxDepth = 32;
  thread_local int depth = 0;
  thread_local std::deque<Closure>* put_off = nullptr;
  if (depth == kMaxDepth) return put_off->push_back(std::move(task));

  std::deque<Closure> mine;
  if (depth++ == 0) put_off = &mine;
  RunGuarded("a callback", task);
  for (; !mine.empty(); mine.pop_front()) RunGuarded("a callback", mine.front());
  if (--depth == 0) put_off = nullptr;
}

}  // namespace darpc::internal
