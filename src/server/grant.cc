#include "darpc/promise.h"
#include "darpc/region.h"
#include "src/base/bytes.h"
#include "src/protocol/wire.h"
#include "src/protocol/wrapped_memory_guard.h"

namespace darpc {

std::string Grant::handle() const {
  if (revoker_ == nullptr) return {};
  std::string handle(sizeof offer_.id + internal::kOfferSize, '\0');
  internal::ByteWriter(reinterpret_cast<std::byte*>(handle.data()))
      .Put(offer_.id)
      .Put(offer_.size)
      .Put(offer_.access);
  return handle;
}

Future<> Grant::Revoke() {
  if (guard_ != nullptr) guard_->Close();
  return revoker_ != nullptr ? revoker_->Revoke(offer_.id) : ReadyFuture(absl::OkStatus());
}

Future<> Grant::Ended() const {
  return revoker_ != nullptr ? revoker_->AwaitEnd(offer_.id) : ReadyFuture(absl::OkStatus());
}

void Grant::Detach() {
  revoker_ = nullptr;
  guard_ = nullptr;
}

Grant& Grant::operator=(Grant&& other) noexcept {
  Grant taken(std::move(other));
  revoker_.swap(taken.revoker_);
  std::swap(offer_, taken.offer_);
  guard_.swap(taken.guard_);
  return *this;
}

Grant::~Grant() {
  if (revoker_ != nullptr) static_cast<void>(Revoke());
}

}  // namespace darpc
