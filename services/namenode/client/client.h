#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "services/namenode/client/file_reader.h"
#include "services/namenode/client/file_writer.h"
#include "services/namenode/proto/datanode.darpc.h"
#include "services/namenode/proto/namenode.darpc.h"

namespace namenode {

struct ClientOptions {
  // Bounds each call and each transfer. More than zero, and finite.
  absl::Duration timeout = absl::Seconds(10);

  // For placing blocks near their writer. Empty for this machine's host name.
  std::string host = {};

  // For the NameNode and the datanodes alike. The greeting is the client's own, and the mode is
  // kShared or kActive. `on_state_change` and `server_core` apply to the NameNode alone.
  darpc::ChannelOptions channel = {};
};

class ClientCore;

// A NameNode and its datanodes. Copies share their channels, and any number of threads may use them
// at once. Arguments need live only until a method returns, and futures may outlive the Client.
// namenode.proto states the errors. After UNAVAILABLE or DEADLINE_EXCEEDED a change may still have
// been made, unless `darpc::MayHaveRun` says not. Calls that are in flight together have no order.
class Client {
 public:
  static absl::StatusOr<Client> Connect(std::string_view address, ClientOptions options = {});

  // Makes a directory in one that exists.
  darpc::Future<Attributes> Mkdir(std::string_view path) const;

  // Makes whichever directories of `path` are missing, as `mkdir -p` does.
  darpc::Future<Attributes> MkdirWithParents(std::string_view path) const;

  // Makes an empty file that does not exist yet.
  darpc::Future<Attributes> Create(std::string_view path) const;

  // Makes a file, or sets the time of whatever is there.
  darpc::Future<Attributes> Touch(std::string_view path) const;

  darpc::Future<Attributes> Stat(std::string_view path) const;

  // One page of a directory, from the first name beyond `after`. If `more` is set, the page is not
  // empty and its last name is beyond `after`.
  darpc::Future<ListReply> List(std::string_view path, std::string_view after = {}) const;

  // Gives a node the path `to`, as rename(2) does.
  darpc::Future<> Rename(std::string_view from, std::string_view to) const;

  // As `Rename`, but into `to` if that is a directory, as `mv` does.
  darpc::Future<> Move(std::string_view from, std::string_view to) const;

  // Removes a file or an empty directory.
  darpc::Future<> Remove(std::string_view path) const;

  // Removes a node and everything below it.
  darpc::Future<> RemoveRecursively(std::string_view path) const;

  // All of a file's blocks and their datanodes, in one reply.
  darpc::Future<LocateReply> Locate(std::string_view path) const;

  darpc::Future<Usage> GetUsage() const;

  // Has `datanode`, one of those in `usage`, delete its `discardable` blocks. They are lost to any
  // other copy of the NameNode's store. It completes before they are gone.
  darpc::Future<> Discard(const Usage& usage, const Datanode& datanode) const;

  darpc::Future<FileReader> OpenReader(std::string_view path, ReadOptions options = {}) const;
  darpc::Future<FileWriter> OpenWriter(std::string_view path, WriteOptions options = {}) const;

  // For stubs of one's own.
  const darpc::Channel& channel() const;
  absl::StatusOr<darpc::Channel> ChannelTo(const Datanode& datanode) const;
  darpc::CallOptions call_options() const;

 private:
  explicit Client(std::shared_ptr<ClientCore> core) : core_(std::move(core)) {}

  std::shared_ptr<ClientCore> core_;
};

}  // namespace namenode
