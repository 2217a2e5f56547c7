#include "darpc/namenode/client.h"

#include <utility>

#include "services/namenode/client/block_reader.h"
#include "services/namenode/client/client_impl.h"
#include "services/namenode/client/errors.h"
#include "services/namenode/client/locate.h"
#include "services/namenode/client/open.h"
#include "services/namenode/common/messages.h"
#include "services/namenode/common/path.h"

namespace namenode {
namespace {

// The NameNode checks paths too, but this avoids sending a path that is far too long.
absl::Status SetPath(std::string_view path, std::string& field) {
  absl::Status status = Path::Parse(path).status();
  if (status.ok()) field = path;
  return status;
}

darpc::Future<Attributes> CallMkdir(const ClientImpl& impl, std::string_view path, bool parents) {
  MkdirRequest request;
  const absl::Status valid = SetPath(path, *request.mutable_path());
  if (!valid.ok()) return darpc::ReadyFuture<Attributes>(valid);
  request.set_parents(parents);
  return impl.namenode().Mkdir(request, impl.call_options());
}

darpc::Future<Attributes> CallCreate(const ClientImpl& impl, std::string_view path, bool touch) {
  CreateRequest request;
  const absl::Status valid = SetPath(path, *request.mutable_path());
  if (!valid.ok()) return darpc::ReadyFuture<Attributes>(valid);
  request.set_touch(touch);
  return impl.namenode().Create(request, impl.call_options());
}

darpc::Future<> CallRename(const ClientImpl& impl, std::string_view from, std::string_view to,
                           bool into_directory) {
  RenameRequest request;
  absl::Status valid = SetPath(from, *request.mutable_from());
  valid.Update(SetPath(to, *request.mutable_to()));
  if (!valid.ok()) return darpc::ReadyFuture(valid);
  request.set_into_directory(into_directory);
  return internal::StatusOnly(impl.namenode().Rename(request, impl.call_options()));
}

darpc::Future<> CallRemove(const ClientImpl& impl, std::string_view path, bool recursive) {
  RemoveRequest request;
  const absl::Status valid = SetPath(path, *request.mutable_path());
  if (!valid.ok()) return darpc::ReadyFuture(valid);
  request.set_recursive(recursive);
  return internal::StatusOnly(impl.namenode().Remove(request, impl.call_options()));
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
  auto impl = ClientImpl::Connect(address, std::move(options));
  if (!impl.ok()) return impl.status();
  return Client(*std::move(impl));
}

darpc::Future<Attributes> Client::Mkdir(std::string_view path) const {
  return CallMkdir(*impl_, path, /*parents=*/false);
}

darpc::Future<Attributes> Client::MkdirWithParents(std::string_view path) const {
  return CallMkdir(*impl_, path, /*parents=*/true);
}

darpc::Future<Attributes> Client::Create(std::string_view path) const {
  return CallCreate(*impl_, path, /*touch=*/false);
}

darpc::Future<Attributes> Client::Touch(std::string_view path) const {
  return CallCreate(*impl_, path, /*touch=*/true);
}

darpc::Future<Attributes> Client::Stat(std::string_view path) const {
  StatRequest request;
  const absl::Status valid = SetPath(path, *request.mutable_path());
  if (!valid.ok()) return darpc::ReadyFuture<Attributes>(valid);
  return impl_->namenode().Stat(request, call_options());
}

darpc::Future<ListReply> Client::List(std::string_view path, std::string_view after) const {
  ListRequest request;
  const absl::Status valid = SetPath(path, *request.mutable_path());
  if (!valid.ok()) return darpc::ReadyFuture<ListReply>(valid);
  request.mutable_after()->assign(after);
  request.set_max_bytes(kMaxPageBytes);
  darpc::Future<ListReply> call = impl_->namenode().List(request, call_options());
  return CheckPage(std::move(call), std::move(request));
}

darpc::Future<> Client::Rename(std::string_view from, std::string_view to) const {
  return CallRename(*impl_, from, to, /*into_directory=*/false);
}

darpc::Future<> Client::Move(std::string_view from, std::string_view to) const {
  return CallRename(*impl_, from, to, /*into_directory=*/true);
}

darpc::Future<> Client::Remove(std::string_view path) const {
  return CallRemove(*impl_, path, /*recursive=*/false);
}

darpc::Future<> Client::RemoveRecursively(std::string_view path) const {
  return CallRemove(*impl_, path, /*recursive=*/true);
}

darpc::Future<> Client::SetReplicas(std::string_view path, int replicas) const {
  SetReplicasRequest request;
  absl::Status valid = SetPath(path, *request.mutable_path());
  if (replicas < 1 || replicas > kMaxReplicas) valid.Update(BadReplicasError(replicas));
  if (!valid.ok()) return darpc::ReadyFuture(valid);
  request.set_replicas(replicas);
  return internal::StatusOnly(impl_->namenode().SetReplicas(request, call_options()));
}

darpc::Future<> Client::VerifyCopy(uint64_t namespace_id, const Block& block,
                                   const Datanode& datanode) const {
  if (block.length() == 0 || block.length() > kMaxBlockLength) {
    return darpc::ReadyFuture(absl::InvalidArgumentError("no block has that length"));
  }
  LocateReply file;
  file.set_namespace_id(namespace_id);
  *file.add_blocks() = block;
  const auto reader = std::make_shared<internal::BlockReader>(impl_, "", std::move(file), 1);
  return reader->Verify(std::make_shared<const Datanode>(datanode));
}

darpc::Future<LocateReply> Client::Locate(std::string_view path) const {
  return internal::LocateAll(impl_, std::string(path));
}

darpc::Future<Usage> Client::GetUsage() const {
  return impl_->namenode().GetUsage(GetUsageRequest(), call_options());
}

darpc::Future<> Client::Discard(const Usage& usage, const Datanode& datanode) const {
  DiscardRequest request;
  request.set_datanode_id(datanode.id());
  request.set_run(usage.run());
  *request.mutable_amount() = datanode.discardable();
  return internal::StatusOnly(impl_->namenode().Discard(request, call_options()));
}

darpc::Future<FileReader> Client::OpenReader(std::string_view path, ReadOptions options) const {
  return internal::OpenReader(impl_, std::string(path), options);
}

darpc::Future<FileWriter> Client::OpenWriter(std::string_view path, WriteOptions options) const {
  return internal::OpenWriter(impl_, std::string(path), options);
}

const darpc::Channel& Client::channel() const { return impl_->channel(); }

absl::StatusOr<darpc::Channel> Client::ChannelTo(const Datanode& datanode) const {
  const absl::StatusOr<std::shared_ptr<internal::DatanodeChannel>> peer =
      impl_->ChannelTo(datanode.address());
  if (!peer.ok()) return peer.status();
  return (*peer)->channel();
}

darpc::CallOptions Client::call_options() const { return impl_->call_options(); }

}  // namespace namenode
