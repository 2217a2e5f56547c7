// The untyped core of stubs and futures. Not for applications.
#pragma once

#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "darpc/channel.h"
#include "darpc/internal/method.h"

namespace google::protobuf {
class MessageLite;
}

namespace darpc::internal {

class Call;

// Owns one call. The reply stays in bytes until `Finish` parses it on the owner's thread, so no
// other thread ever touches the caller's messages.
class CallHandle {
 public:
  using Callback = absl::AnyInvocable<void(CallHandle)>;

  // `reply`, if not null, is where `Finish(nullptr)` puts the reply.
  static CallHandle Start(const Channel& channel, const Method& method,
                          const google::protobuf::MessageLite& request,
                          google::protobuf::MessageLite* reply, const CallOptions& options);

  CallHandle() = default;
  explicit CallHandle(Call& call) : call_(&call) {}
  CallHandle(CallHandle&& other) noexcept : call_(std::exchange(other.call_, nullptr)) {}
  CallHandle& operator=(CallHandle&& other) noexcept {
    CallHandle taken(std::move(other));
    std::swap(call_, taken.call_);
    return *this;
  }
  ~CallHandle() {
    if (call_ != nullptr) Drop();
  }

  bool valid() const { return call_ != nullptr; }
  bool Wait(absl::Duration timeout);
  void Cancel();
  absl::Status Finish(google::protobuf::MessageLite* reply);
  void Then(Callback callback);

 private:
  void Drop();

  Call* call_ = nullptr;
};

}  // namespace darpc::internal
