// The factories behind Client::OpenReader and Client::OpenWriter. Errors name the file.
#pragma once

#include <memory>
#include <string>

#include "services/namenode/client/client_impl.h"

namespace namenode::internal {

darpc::Task<FileReader> OpenReader(std::shared_ptr<ClientImpl> client, std::string path,
                                   ReadOptions options);

darpc::Task<FileWriter> OpenWriter(std::shared_ptr<ClientImpl> client, std::string path,
                                   WriteOptions options);

}  // namespace namenode::internal
