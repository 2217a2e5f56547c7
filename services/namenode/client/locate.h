#pragma once

#include <memory>
#include <string>

#include "services/namenode/client/client_core.h"

namespace namenode::internal {

// All pages of a file's blocks in one reply, checked: the blocks have lawful lengths, they cover
// the file in order with no gap, and the datanode of each is listed once. Errors name the file.
darpc::Task<LocateReply> LocateAll(std::shared_ptr<ClientCore> client, std::string path);

}  // namespace namenode::internal
