#pragma once

#include <sys/stat.h>

#include <array>

#include "absl/base/config.h"
#include "src/base/fd.h"
#include "src/transport/common/link.h"

#ifdef ABSL_HAVE_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

namespace darpc::internal::shm {

// Shows ThreadSanitizer that a slot is sent before it arrives. It cannot see that by itself when
// both ends are in one process, since each maps the rings at an address of its own.
#ifdef ABSL_HAVE_THREAD_SANITIZER
class TsanAnnotations {
 public:
  explicit TsanAnnotations(const Fd& memfd) {
    static std::array<std::array<long, 2>, 1024> tokens;
    struct stat status = {};
    fstat(memfd.get(), &status);
    tokens_ = tokens[status.st_ino % tokens.size()].data();
  }

  void Sending(Side sender) const { __tsan_release(&tokens_[sender == Side::kClient]); }
  void Arrived(Side receiver) const { __tsan_acquire(&tokens_[receiver != Side::kClient]); }

 private:
  long* tokens_;
};
#else
class TsanAnnotations {
 public:
  explicit TsanAnnotations(const Fd& /*memfd*/) {}

  void Sending(Side /*sender*/) const {}
  void Arrived(Side /*receiver*/) const {}
};
#endif

}  // namespace darpc::internal::shm
