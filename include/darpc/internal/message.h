// The type of every request and reply. Not for applications.
#pragma once

namespace google::protobuf {
class MessageLite;
}

namespace darpc::internal {

using Message = ::google::protobuf::MessageLite;

}  // namespace darpc::internal
