#include "services/namenode/client/client.h"

#include <utility>

#include "services/namenode/client/client_core.h"
#include "services/namenode/client/errors.h"
#include "services/namenode/client/locate.h"
#include "services/namenode/client/open.h"
#include "services/namenode/common/path.h"

namespace namenode {
namespace {

// The NameNode checks paths too, but one that is far too long would not be worth sending.
absl::Status SetPath(std::string_view path, std::string& field) {
  absl::Status status = Path::Parse(path).status();
  if (status.ok()) field = path;
  return status;
}

darpc::Future<Attributes> CallMkdir(const ClientCore& core, std::string_view path, bool parents) {
  MkdirRequest request;
  const absl::Status sound = SetPath(path, *request.mutable_path());
  if (!sound.ok()) return darpc::ReadyFuture<Attributes>(sound);
  request.set_parents(parents);
  return core.namenode().Mkdir(request, core.call_options());
}

darpc::Future<Attributes> CallCreate(const ClientCore& core, std::string_view path, bool touch) {
  CreateRequest request;
  const absl::Status sound = SetPath(path, *request.mutable_path());
  if (!sound.ok()) return darpc::ReadyFuture<Attributes>(sound);
  request.set_touch(touch);
  return core.namenode().Create(request, core.call_options());
}

darpc::Future<> CallRename(const ClientCore& core, std::string_view from, std::string_view to,
                           bool into_directory) {
  RenameRequest request;
  absl::Status sound = SetPath(from, *request.mutable_from());
  sound.Update(SetPath(to, *request.mutable_to()));
  if (!sound.ok()) return darpc::ReadyFuture(sound);
  request.set_into_directory(into_directory);
  return internal::StatusOnly(core.namenode().Rename(request, core.call_options()));
}

darpc::Future<> CallRemove(const ClientCore& core, std::string_view path, bool recursive) {
  RemoveRequest request;
  const absl::Status sound = SetPath(path, *request.mutable_path());
  if (!sound.ok()) return darpc::ReadyFuture(sound);
  request.set_recursive(recursive);
  return internal::StatusOnly(core.namenode().Remove(request, core.call_options()));
}

darpc::Task<ListReply> CheckPage(darpc::Future<ListReply> call, ListRequest request) {
  absl::StatusOr<ListReply> page = co_await call;
  if (page.ok() && page->more() &&
      (page->entries().empty() || page->entries().rbegin()->name() <= request.after())) {
    co_return internal::FailedTo(
        "list", request.path(),
        absl::InternalError("the NameNode sent a page that does not advance"));
  }
  co_return page;
}

}  // namespace

absl::StatusOr<Client> Client::Connect(std::string_view address, ClientOptions options) {
  auto core = ClientCore::Connect(address, std::move(options));
  if (!core.ok()) return core.status();
  return Client(*std::move(core));
}

darpc::Future<Attributes> Client::Mkdir(std::string_view path) const {
  return CallMkdir(*core_, path, /*parents=*/false);
}

darpc::Future<Attributes> Client::MkdirWithParents(std::string_view path) const {
  return CallMkdir(*core_, path, /*parents=*/true);
}

darpc::Future<Attributes> Client::Create(std::string_view path) const {
  return CallCreate(*core_, path, /*touch=*/false);
}

darpc::Future<Attributes> Client::Touch(std::string_view path) const {
  return CallCreate(*core_, path, /*touch=*/true);
}

darpc::Future<Attributes> Client::Stat(std::string_view path) const {
  StatRequest request;
  const absl::Status sound = SetPath(path, *request.mutable_path());
  if (!sound.ok()) return darpc::ReadyFuture<Attributes>(sound);
  return core_->namenode().Stat(request, call_options());
}

darpc::Future<ListReply> Client::List(std::string_view path, std::string_view after) const {
  ListRequest request;
  const absl::Status sound = SetPath(path, *request.mutable_path());
  if (!sound.ok()) return darpc::ReadyFuture<ListReply>(sound);
  request.mutable_after()->assign(after);
  request.set_max_bytes(kMaxPageBytes);
  darpc::Future<ListReply> call = core_->namenode().List(request, call_options());
  return CheckPage(std::move(call), std::move(request));
}

darpc::Future<> Client::Rename(std::string_view from, std::string_view to) const {
  return CallRename(*core_, from, to, /*into_directory=*/false);
}

darpc::Future<> Client::Move(std::string_view from, std::string_view to) const {
  return CallRename(*core_, from, to, /*into_directory=*/true);
}

darpc::Future<> Client::Remove(std::string_view path) const {
  return CallRemove(*core_, path, /*recursive=*/false);
}

darpc::Future<> Client::RemoveRecursively(std::string_view path) const {
  return CallRemove(*core_, path, /*recursive=*/true);
}

darpc::Future<LocateReply> Client::Locate(std::string_view path) const {
  return internal::LocateAll(core_, std::string(path));
}

darpc::Future<Usage> Client::GetUsage() const {
  return core_->namenode().GetUsage(GetUsageRequest(), call_options());
}

darpc::Future<> Client::Discard(const Usage& usage, const Datanode& datanode) const {
  DiscardRequest request;
  request.set_datanode_id(datanode.id());
  request.set_run(usage.run());
  *request.mutable_amount() = datanode.discardable();
  return internal::StatusOnly(core_->namenode().Discard(request, call_options()));
}

darpc::Future<FileReader> Client::OpenReader(std::string_view path, ReadOptions options) const {
  return internal::OpenReader(core_, std::string(path), options);
}

darpc::Future<FileWriter> Client::OpenWriter(std::string_view path, WriteOptions options) const {
  return internal::OpenWriter(core_, std::string(path), options);
}

const darpc::Channel& Client::channel() const { return core_->channel(); }

absl::StatusOr<darpc::Channel> Client::ChannelTo(const Datanode& datanode) const {
  const absl::StatusOr<std::shared_ptr<internal::Peer>> peer = core_->PeerAt(datanode.address());
  if (!peer.ok()) return peer.status();
  return (*peer)->channel();
}

darpc::CallOptions Client::call_options() const { return core_->call_options(); }

}  // namespace namenode
