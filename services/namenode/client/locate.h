#pragma once

#include <memory>
#include <string>

#include "services/namenode/client/client_impl.h"

namespace namenode::internal {

// Fetches all pages of a file's blocks as one reply. It checks that the blocks have valid lengths
// and cover the file in order with no gap, and lists each datanode once. Errors name the file.
// `reader` is as in a LocateRequest.
darpc::Task<LocateReply> LocateAll(std::shared_ptr<ClientImpl> client, std::string path,
                                   uint64_t reader = 0);

}  // namespace namenode::internal
