// How a Client makes its readers and writers. Errors name the file.
#pragma once

#include <memory>
#include <string>

#include "services/namenode/client/client_core.h"

namespace namenode::internal {

darpc::Task<FileReader> OpenReader(std::shared_ptr<ClientCore> client, std::string path,
                                   ReadOptions options);

darpc::Task<FileWriter> OpenWriter(std::shared_ptr<ClientCore> client, std::string path,
                                   WriteOptions options);

}  // namespace namenode::internal
