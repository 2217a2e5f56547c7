#include "darpc/context.h"

namespace darpc {

Responder& Responder::operator=(Responder&& other) noexcept {
  Responder taken(std::move(other));
  std::swap(call_, taken.call_);
  return *this;
}

Responder::~Responder() {
  if (call_ != nullptr) call_->Answer(std::nullopt);
}

void Responder::Finish(absl::Status status) {
  if (call_ != nullptr) std::exchange(call_, nullptr)->Answer(std::move(status));
}

}  // namespace darpc
