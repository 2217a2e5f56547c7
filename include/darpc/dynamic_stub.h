#pragma once

#include "darpc/channel.h"
#include "darpc/future.h"
#include "darpc/stream.h"
#include "google/protobuf/empty.pb.h"

namespace google::protobuf {
class MethodDescriptor;
}

namespace darpc {

// Calls one method that is known only at run time, such as by reflection. Cheap to copy; any number
// of threads may use it at once. Using the form that does not fit the method gives UNIMPLEMENTED.
class DynamicStub {
 public:
  using Message = google::protobuf::Message;

  // A message of any type, which keeps every field as an unknown one. Parse its
  // `SerializeAsString()` into the real type.
  using Opaque = google::protobuf::Empty;

  // The descriptor need live only until this returns.
  DynamicStub(const Channel& channel, const google::protobuf::MethodDescriptor& method);

  Future<> Call(const Message& request, Message* reply, const CallOptions& options = {}) const;
  ClientReader<Opaque> StreamReplies(const Message& request, const CallOptions& options = {}) const;
  ClientWriter<Message, Opaque> StreamRequests(const CallOptions& options = {}) const;
  ClientReaderWriter<Message, Opaque> StreamBoth(const CallOptions& options = {}) const;

 private:
  const internal::Method& As(internal::Streaming streaming) const;

  Channel channel_;
  const internal::Method* forms_;  // One for each kind of Streaming.
};

}  // namespace darpc
