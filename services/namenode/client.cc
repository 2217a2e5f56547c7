#include "services/namenode/client.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "services/namenode/path.h"
#include "services/namenode/protocol.h"

namespace namenode {
namespace {

// The NameNode checks paths too, but one that is far too long would not reach it, and would fail
// with an error about slots.
absl::Status SetPath(std::string_view path, std::string& field) {
  absl::Status status = Path::Parse(path).status();
  if (status.ok()) field = path;
  return status;
}

}  // namespace

absl::StatusOr<Client> Client::Connect(std::string_view address, ClientOptions options) {
  if (options.timeout <= absl::ZeroDuration() || options.timeout == absl::InfiniteDuration()) {
    return absl::InvalidArgumentError("timeout is " + absl::FormatDuration(options.timeout) +
                                      "; it must be more than zero, and finite");
  }
  const absl::StatusOr<darpc::Channel> channel =
      darpc::Channel::Connect(address, std::move(options.channel));
  if (!channel.ok()) return channel.status();
  return Client(*channel, options.timeout);
}

absl::StatusOr<Attributes> Client::Mkdir(std::string_view path) const {
  return CallMkdir(path, /*parents=*/false);
}

absl::StatusOr<Attributes> Client::MkdirWithParents(std::string_view path) const {
  return CallMkdir(path, /*parents=*/true);
}

absl::StatusOr<Attributes> Client::CallMkdir(std::string_view path, bool parents) const {
  MkdirRequest request;
  if (absl::Status status = SetPath(path, *request.mutable_path()); !status.ok()) return status;
  request.set_parents(parents);
  return stub_.Mkdir(request, call_options_).Get();
}

absl::StatusOr<Attributes> Client::Create(std::string_view path) const {
  return CallCreate(path, /*touch=*/false);
}

absl::StatusOr<Attributes> Client::Touch(std::string_view path) const {
  return CallCreate(path, /*touch=*/true);
}

absl::StatusOr<Attributes> Client::CallCreate(std::string_view path, bool touch) const {
  CreateRequest request;
  if (absl::Status status = SetPath(path, *request.mutable_path()); !status.ok()) return status;
  request.set_touch(touch);
  return stub_.Create(request, call_options_).Get();
}

absl::StatusOr<Attributes> Client::Stat(std::string_view path) const {
  StatRequest request;
  if (absl::Status status = SetPath(path, *request.mutable_path()); !status.ok()) return status;
  return stub_.Stat(request, call_options_).Get();
}

absl::Status Client::List(std::string_view path,
                          absl::FunctionRef<void(const Entry&)> visit) const {
  ListRequest request;
  if (absl::Status status = SetPath(path, *request.mutable_path()); !status.ok()) return status;
  request.set_max_bytes(kMaxPageBytes);
  ListReply page;
  while (true) {
    if (absl::Status status = stub_.List(request, &page, call_options_).Get(); !status.ok()) {
      return status;
    }
    for (const Entry& entry : page.entries()) visit(entry);
    if (!page.more()) return absl::OkStatus();
    if (page.entries().empty() || page.entries().rbegin()->name() <= request.after()) {
      return absl::InternalError("cannot list " + Show(path) +
                                 ": the NameNode sent a page that does not advance");
    }
    request.set_after(page.entries().rbegin()->name());
  }
}

absl::Status Client::Rename(std::string_view from, std::string_view to) const {
  return CallRename(from, to, /*into_directory=*/false);
}

absl::Status Client::Move(std::string_view from, std::string_view to) const {
  return CallRename(from, to, /*into_directory=*/true);
}

absl::Status Client::CallRename(std::string_view from, std::string_view to,
                                bool into_directory) const {
  RenameRequest request;
  if (absl::Status status = SetPath(from, *request.mutable_from()); !status.ok()) return status;
  if (absl::Status status = SetPath(to, *request.mutable_to()); !status.ok()) return status;
  request.set_into_directory(into_directory);
  return stub_.Rename(request, call_options_).Get().status();
}

absl::Status Client::Remove(std::string_view path) const {
  return CallRemove(path, /*recursive=*/false);
}

absl::Status Client::RemoveRecursively(std::string_view path) const {
  return CallRemove(path, /*recursive=*/true);
}

absl::Status Client::CallRemove(std::string_view path, bool recursive) const {
  RemoveRequest request;
  if (absl::Status status = SetPath(path, *request.mutable_path()); !status.ok()) return status;
  request.set_recursive(recursive);
  return stub_.Remove(request, call_options_).Get().status();
}

}  // namespace namenode
