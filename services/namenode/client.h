#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "services/namenode/namenode.darpc.h"

namespace namenode {

struct ClientOptions {
  // Bounds each call to the NameNode. More than zero, and finite.
  absl::Duration timeout = absl::Seconds(10);

  darpc::ChannelOptions channel = {};
};

// Blocking calls to a NameNode. Copies share one channel, and any number of threads may use them at
// once. namenode.proto states the errors. After UNAVAILABLE or DEADLINE_EXCEEDED a change may still
// have been made, unless `darpc::MayHaveRun` says not.
class Client {
 public:
  static absl::StatusOr<Client> Connect(std::string_view address, ClientOptions options = {});

  // Makes a directory in one that exists.
  absl::StatusOr<Attributes> Mkdir(std::string_view path) const;

  // Makes whichever directories of `path` are missing, as `mkdir -p` does.
  absl::StatusOr<Attributes> MkdirWithParents(std::string_view path) const;

  // Makes a file that does not exist yet.
  absl::StatusOr<Attributes> Create(std::string_view path) const;

  // Makes a file, or sets the time of whatever is there.
  absl::StatusOr<Attributes> Touch(std::string_view path) const;

  absl::StatusOr<Attributes> Stat(std::string_view path) const;

  // Visits a directory's entries in the order of their names, fetching a page at a time. `visit`
  // may use this client. An entry that comes or goes meanwhile may or may not be visited.
  absl::Status List(std::string_view path, absl::FunctionRef<void(const Entry&)> visit) const;

  // Gives a node the path `to`, as rename(2) does.
  absl::Status Rename(std::string_view from, std::string_view to) const;

  // As `Rename`, but into `to` if that is a directory, as `mv` does.
  absl::Status Move(std::string_view from, std::string_view to) const;

  // Removes a file or an empty directory.
  absl::Status Remove(std::string_view path) const;

  // Removes a node and everything below it.
  absl::Status RemoveRecursively(std::string_view path) const;

  // For a NameNodeRpc::Stub of one's own, to keep several calls in flight.
  const darpc::Channel& channel() const { return channel_; }
  const darpc::CallOptions& call_options() const { return call_options_; }

 private:
  Client(const darpc::Channel& channel, absl::Duration timeout)
      : channel_(channel), stub_(channel), call_options_{.timeout = timeout} {}

  absl::StatusOr<Attributes> CallMkdir(std::string_view path, bool parents) const;
  absl::StatusOr<Attributes> CallCreate(std::string_view path, bool touch) const;
  absl::Status CallRename(std::string_view from, std::string_view to, bool into_directory) const;
  absl::Status CallRemove(std::string_view path, bool recursive) const;

  darpc::Channel channel_;
  NameNodeRpc::Stub stub_;
  darpc::CallOptions call_options_;
};

}  // namespace namenode
