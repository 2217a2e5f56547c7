#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "services/namenode/client/client_impl.h"

namespace namenode::internal {

// Stands for one reader at the NameNode, which keeps the file's blocks until this is destroyed. It
// is made before the file is located, so that it also covers a Locate whose future is dropped.
class OpenFile {
 public:
  explicit OpenFile(std::shared_ptr<ClientImpl> client)
      : client_(std::move(client)), reader_(client_->NewReaderId()) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  ~OpenFile() {
    CloseReaderRequest request;
    request.set_reader(reader_);
    client_->namenode().CloseReader(request, client_->prompt_options()).Detach();
  }

  uint64_t reader() const { return reader_; }

 private:
  const std::shared_ptr<ClientImpl> client_;
  const uint64_t reader_;
};

}  // namespace namenode::internal
