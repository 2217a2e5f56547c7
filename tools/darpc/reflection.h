// Asks a server about its services, by darpc's reflection or by gRPC's.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.pb.h"
#include "tools/darpc/session.h"

namespace darpc::command {

// The names of the server's services, sorted.
absl::StatusOr<std::vector<std::string>> FetchServiceNames(const Session& session);

// The file that defines `service` and all that it imports, each after its own imports.
absl::StatusOr<google::protobuf::FileDescriptorSet> FetchFiles(const Session& session,
                                                               const std::string& service);

}  // namespace darpc::command
