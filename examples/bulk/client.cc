// Usage: bulk-client ADDRESS NAME TEXT
//
// Stores the text as an attachment, and reads its second half back through a region.

#include <algorithm>
#include <iostream>
#include <span>
#include <string>

#include "blocks.darpc.h"

namespace {

constexpr absl::Duration kTimeout = absl::Seconds(10);

absl::Status Run(const std::string& address, const std::string& name, const std::string& text) {
  const absl::StatusOr<darpc::Channel> channel = darpc::Channel::Connect(address);
  if (!channel.ok()) return channel.status();
  const blocks::BlocksRpc::Stub stub(*channel);
  blocks::Name request;
  request.set_name(name);

  // Memory from the pool is registered, so the device moves it with no copy.
  const absl::StatusOr<darpc::Buffer> buffer = darpc::Buffer::Allocate(text.size());
  if (!buffer.ok()) return buffer.status();
  std::ranges::copy(std::as_bytes(std::span(text)), buffer->mutable_bytes().begin());
  const darpc::Attachment attachments[] = {{*buffer, darpc::Access::kRead}};
  const auto stored = stub.Put(request, {.timeout = kTimeout, .attachments = attachments}).Get();
  if (!stored.ok()) return stored.status();

  const absl::StatusOr<blocks::Opened> opened = stub.Open(request, {.timeout = kTimeout}).Get();
  if (!opened.ok()) return opened.status();
  const absl::StatusOr<darpc::Region> region = darpc::Region::Open(*channel, opened->handle());
  if (!region.ok()) return region.status();
  const size_t middle = region->size() / 2;
  const darpc::Buffer half = buffer->Slice(0, region->size() - middle);
  const absl::Status read = region->Read(middle, half, kTimeout).Get();
  if (read.ok()) std::cout << half.text() << '\n';
  return read;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: bulk-client ADDRESS NAME TEXT\n";
    return 2;
  }
  const absl::Status status = Run(argv[1], argv[2], argv[3]);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
