// The commands of darpc-fs. Each prints its results to stdout, and gives its errors to the session.
#pragma once

#include <string>
#include <vector>

#include "services/namenode/cli/session.h"

namespace namenode::commands {

using Paths = std::vector<std::string>;

struct Flags {
  bool parents = false;
  bool recursive = false;
  bool follow_links = false;
  bool long_listing = false;
  bool verify = false;
  bool confirmed = false;
  bool cancel = false;
  int replicas = 0;
  StorageClass storage_class = STORAGE_CLASS_ANY;
};

void Mkdir(Session& session, const Paths& paths, const Flags& flags);
void Touch(Session& session, const Paths& paths);
void List(Session& session, const Paths& paths, const Flags& flags);
void Stat(Session& session, const Paths& paths);
void Move(Session& session, const Paths& sources, const std::string& destination);
void Remove(Session& session, const Paths& paths, const Flags& flags);

void Put(Session& session, const std::string& local, const std::string& path, const Flags& flags);
void Get(Session& session, const std::string& path, const std::string& local, const Flags& flags);
void Copy(Session& session, const std::string& source, const std::string& target,
          const Flags& flags);
void Cat(Session& session, const Paths& paths);

void Df(Session& session);
void Locate(Session& session, const Paths& paths);
void Fsck(Session& session, const Flags& flags);
void Discard(Session& session, const std::vector<std::string>& names, const Flags& flags);
void Replicate(Session& session, const Paths& paths, const Flags& flags);
void Retire(Session& session, const std::string& name, const Flags& flags);
void Forget(Session& session, const std::string& name, const Flags& flags);
void Rebalance(Session& session);
void Backup(Session& session, const std::string& local);

}  // namespace namenode::commands
