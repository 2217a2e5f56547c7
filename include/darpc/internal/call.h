// What stubs and futures ask of a call. Not for applications.
#pragma once

#include "absl/status/status.h"
#include "darpc/internal/method.h"
#include "darpc/internal/operation.h"

namespace google::protobuf {
class MessageLite;
}

namespace darpc {
class Channel;
struct CallOptions;
}  // namespace darpc

namespace darpc::internal {

using Message = ::google::protobuf::MessageLite;

// `reply`, if not null, is where `FinishCall` puts the reply unless it is told otherwise.
Handle StartCall(const Channel& channel, const Method& method, const Message& request,
                 Message* reply, const CallOptions& options);

// Takes the outcome of a call that is done. The reply stays in bytes until this parses it on the
// owner's thread, so no other thread ever touches the caller's messages.
absl::Status FinishCall(Handle& handle, Message* reply);

}  // namespace darpc::internal
