// How a generated stub starts a call. Not for applications.
#pragma once

#include "darpc/internal/message.h"
#include "darpc/internal/method.h"
#include "darpc/internal/operation.h"
#include "darpc/internal/untyped_stream.h"

namespace darpc {
class Channel;
struct CallOptions;
}  // namespace darpc

namespace darpc::internal {

// `reply`, if it is not null, is where `CallOperation::Finish` puts the reply by default. A stub
// reaches these through `StartCall`, in channel.h.
Handle StartCallWithOptions(const Channel& channel, const Method& method, const Message& request,
                            Message* reply, const CallOptions& options);
Handle StartPlainCall(const Channel& channel, const Method& method, const Message& request,
                      Message* reply);

// `request` is null if the client streams.
StreamingCall StartStreamingCall(const Channel& channel, const Method& method,
                                 const Message* request, const CallOptions& options);

}  // namespace darpc::internal
