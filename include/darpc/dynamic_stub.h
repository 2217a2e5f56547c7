#pragma once

#include "darpc/channel.h"
#include "darpc/future.h"
#include "darpc/stream.h"
#include "google/protobuf/empty.pb.h"

namespace google::protobuf {
class MethodDescriptor;
}

namespace darpc {

// Calls a method that is known only at run time, for example through reflection. It is cheap to
// copy, and any number of threads may use it at once. A call that streams differently from the
// method ends with UNIMPLEMENTED.
class DynamicStub {
 public:
  using Message = google::protobuf::Message;

  // Holds any message as unknown fields. Parse its `SerializeAsString()` into the real type.
  using Opaque = google::protobuf::Empty;

  // `method` is used only until the constructor returns.
  DynamicStub(const Channel& channel, const google::protobuf::MethodDescriptor& method);

  Future<> Call(const Message& request, Message* reply, const CallOptions& options = {}) const;
  ClientReader<Opaque> StreamReplies(const Message& request, const CallOptions& options = {}) const;
  ClientWriter<Message, Opaque> StreamRequests(const CallOptions& options = {}) const;
  ClientReaderWriter<Message, Opaque> StreamBoth(const CallOptions& options = {}) const;

 private:
  const internal::Method& As(internal::Streaming streaming) const;

  Channel channel_;
  const internal::Method* forms_;  // This array has an element for each kind of Streaming.
};

}  // namespace darpc
