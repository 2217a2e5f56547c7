#include "tests/transports/process/large_transfer.h"

#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <iostream>

#include "tests/support/bytes.h"
#include "tests/support/probe_service.h"

namespace darpc::test {
namespace {

constexpr size_t kMebibyte = 1 << 20;

void LimitLockedMemory() {
  const rlimit limit = {8 * kMebibyte, 8 * kMebibyte};
  __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> none = {};
  if (setrlimit(RLIMIT_MEMLOCK, &limit) != 0 || syscall(SYS_capset, &header, none.data()) != 0) {
    std::abort();
  }
}

// Each mebibyte of the attachment starts with its offset.
Task<> CheckMarks(Region attachment) {
  const Buffer step = Must(Buffer::Allocate(kMebibyte));
  for (uint64_t offset = 0; offset < attachment.size(); offset += step.size()) {
    if (const absl::Status read = co_await attachment.Read(offset, step); !read.ok())
      co_return read;
    if (!step.text().starts_with(std::to_string(offset))) co_return absl::DataLossError("bad mark");
  }
  co_return absl::OkStatus();
}

absl::Status TransferOver(const std::vector<ProbeRpc::Stub>& stubs) {
  const Note largest = Numbered(0, Pattern(64 * kMebibyte - 5));
  for (const ProbeRpc::Stub& stub : stubs) {
    const Note request = &stub == &stubs.back() ? largest : Numbered(0, Pattern(kMebibyte / 2));
    const absl::StatusOr<Note> echo = stub.Echo(request).Get();
    if (!echo.ok()) return echo.status();
    if (echo->data() != request.data()) return absl::DataLossError("bad echo");
  }
  const std::span pages(static_cast<char*>(mmap(nullptr, 1024 * kMebibyte, PROT_READ | PROT_WRITE,
                                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
                        1024 * kMebibyte);
  madvise(pages.data(), pages.size(), MADV_NOHUGEPAGE);
  for (size_t at = 0; at < pages.size(); at += kMebibyte) std::to_string(at).copy(&pages[at], 20);
  const Attachment attachment = {Buffer::Register(pages, [] {})};
  return stubs[0].Script({}, {.attachments = {&attachment, 1}}).Get().status();
}

}  // namespace

void ServeLargeTransfer(std::string_view address) {
  LimitLockedMemory();
  ProbeService service;
  service.SetScript([](Context& context, const Note&, Note&) {
    return context.AnswerWith(CheckMarks(context.attachments()[0]));
  });
  Server server = Must(Server::Start(address, {&service}));
  std::cout << server.address() << '\n' << std::flush;
  server.Wait(10 * kWaitLimit);
}

void RunLargeTransfer(std::string_view address) {
  LimitLockedMemory();
  std::vector<ProbeRpc::Stub> stubs;
  while (stubs.size() < 16) {
    stubs.emplace_back(Must(Channel::Connect(
        address, {.connect_timeout = kWaitLimit, .liveness_timeout = kWaitLimit})));
  }
  std::cout << TransferOver(stubs) << '\n';
}

}  // namespace darpc::test
