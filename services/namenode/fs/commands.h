#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "services/namenode/client.h"

namespace namenode {

// The file commands of darpc-fs, which print their results to stdout. As on Unix, an error with
// one path is reported and the command goes on to the next, unless the NameNode is out of reach.
class Commands {
 public:
  using Paths = std::vector<std::string>;
  using Reporter = std::function<void(const absl::Status& error)>;

  Commands(Client client, Reporter report)
      : client_(std::move(client)), report_(std::move(report)) {}

  void Mkdir(const Paths& paths, bool parents);
  void Touch(const Paths& paths);
  void List(const Paths& paths, bool recursive);
  void Stat(const Paths& paths);
  void Move(const Paths& sources, const std::string& destination);
  void Remove(const Paths& paths, bool recursive);

  // Whether any error has been reported.
  bool failed() const { return failed_; }

 private:
  // Reports `status` if it is an error. True if it is not.
  bool Check(const absl::Status& status);
  void ForEach(const Paths& paths, absl::FunctionRef<absl::Status(const std::string&)> action);

  // Returns the paths of its subdirectories if `recursive`.
  Paths PrintDirectory(const std::string& path, bool recursive);

  Client client_;
  Reporter report_;
  bool failed_ = false;
  bool out_of_reach_ = false;
};

}  // namespace namenode
