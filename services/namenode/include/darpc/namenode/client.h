#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "darpc/namenode/datanode.darpc.h"
#include "darpc/namenode/file_reader.h"
#include "darpc/namenode/file_writer.h"
#include "darpc/namenode/namenode.darpc.h"

namespace namenode {

struct ClientOptions {
  // Bounds each call and each transfer. It must be positive and finite.
  absl::Duration timeout = absl::Seconds(10);

  // Blocks are placed on this host, and read from it, if possible. The default is this machine's
  // host name.
  std::string host = {};

  // Options for the channels to the NameNode and the datanodes. The client sets the greeting, and
  // the mode must be kShared or kActive. `on_state_change` and `server_core` apply only to the
  // NameNode.
  darpc::ChannelOptions channel = {};
};

class ClientImpl;

// A client of a NameNode and its datanodes. Copies share their channels, and any number of threads
// may use them at once. Arguments need live only until a method returns, and futures may outlive
// the Client. Concurrent calls may run in any order.
//
// namenode.proto states the errors. After UNAVAILABLE or DEADLINE_EXCEEDED a change may still have
// been made, unless `darpc::MayHaveRun` returns false.
class Client {
 public:
  // `address` may list several NameNodes, with commas between them. The client then finds their
  // leader, and its calls wait for one, within the timeout. A change is never sent twice.
  static absl::StatusOr<Client> Connect(std::string_view address, ClientOptions options = {});

  // Makes a directory, whose parent must exist.
  darpc::Future<Attributes> Mkdir(std::string_view path) const;

  // Makes whichever directories of `path` are missing, as `mkdir -p` does.
  darpc::Future<Attributes> MkdirWithParents(std::string_view path) const;

  // Makes an empty file that does not exist yet.
  darpc::Future<Attributes> Create(std::string_view path) const;

  // Makes a file, or sets the time of whatever is there.
  darpc::Future<Attributes> Touch(std::string_view path) const;

  darpc::Future<Attributes> Stat(std::string_view path) const;

  // Returns one page of a directory, from the first name after `after`. If `more` is set, the page
  // is not empty and its last name comes after `after`.
  darpc::Future<ListReply> List(std::string_view path, std::string_view after = {}) const;

  // Gives a node the path `to`, as rename(2) does.
  darpc::Future<> Rename(std::string_view from, std::string_view to) const;

  // Like `Rename`, but moves the node into `to` if that is a directory, as `mv` does.
  darpc::Future<> Move(std::string_view from, std::string_view to) const;

  // Removes a file or an empty directory.
  darpc::Future<> Remove(std::string_view path) const;

  // Removes a node and everything below it.
  darpc::Future<> RemoveRecursively(std::string_view path) const;

  // Sets how many copies a file has, from 1 to 16. The future completes before they are made.
  darpc::Future<> SetReplicas(std::string_view path, int replicas) const;

  // Returns all of a file's blocks and their datanodes in one reply.
  darpc::Future<LocateReply> Locate(std::string_view path) const;

  // Reads one copy of a block, and checks it. A copy that is damaged gives DATA_LOSS, and one that
  // is missing NOT_FOUND. Both are reported to the NameNode.
  darpc::Future<> VerifyCopy(uint64_t namespace_id, const Block& block,
                             const Datanode& datanode) const;

  darpc::Future<Usage> GetUsage() const;

  // Makes `datanode`, which comes from `usage`, delete its `discardable` blocks. Any other copy of
  // the NameNode's store loses them. The future completes before the blocks are gone.
  darpc::Future<> Discard(const Usage& usage, const Datanode& datanode) const;

  darpc::Future<FileReader> OpenReader(std::string_view path, ReadOptions options = {}) const;
  darpc::Future<FileWriter> OpenWriter(std::string_view path, WriteOptions options = {}) const;

  // These let an application make calls with its own stubs. The options are for the NameNode.
  const darpc::Channel& channel() const;
  absl::StatusOr<darpc::Channel> ChannelTo(const Datanode& datanode) const;
  darpc::CallOptions call_options() const;

 private:
  explicit Client(std::shared_ptr<ClientImpl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<ClientImpl> impl_;
};

}  // namespace namenode
