#pragma once

#include "darpc/internal/mutex.h"

namespace namenode {

// The store shares the library's mutex, because Clang's thread-safety analysis cannot follow
// std::mutex. It is the only internal header of the library that the store includes.
using darpc::internal::Mutex;
using darpc::internal::MutexLock;

}  // namespace namenode
