#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "darpc/namenode/client.h"
#include "tests/namenode/postgres.h"
#include "tests/namenode/proxy.h"

namespace namenode::chaos {

// One server program. All that a partition would cut passes through its proxies.
class Machine {
 public:
  const std::string& address() const { return address_; }

  void Start() { process_.emplace(command_, log_); }
  void Kill();
  void SetFrozen(bool frozen) const { process_->Signal(frozen ? SIGSTOP : SIGCONT); }
  void SetCutOff(bool cut);

  // It must not be running.
  void Wipe() const { std::filesystem::remove_all(data_dir_); }

 private:
  friend class Cluster;

  // Returns the port of a new proxy.
  uint16_t AddProxy(uint16_t target);

  const uint16_t port_ = darpc::test::ReservedPort();
  const std::string address_ = "tcp://127.0.0.1:" + std::to_string(port_);
  std::vector<std::string> command_;
  std::filesystem::path log_;
  std::filesystem::path data_dir_;
  std::vector<std::unique_ptr<Proxy>> proxies_;
  std::optional<ChildProcess> process_;
};

// PostgreSQL, two NameNodes and four datanodes, each a process. A NameNode that is cut off loses
// the database but keeps its clients, which is the case in which it could do most harm. Only the
// test's main thread calls it.
class Cluster {
 public:
  explicit Cluster(bool fenced);
  ~Cluster();

  std::string addresses() const { return namenodes[0].address() + "," + namenodes[1].address(); }

  // Waits until exactly one NameNode leads.
  Machine& AwaitLeader();

  // Waits until every datanode is in service and every block has all of its copies. It forgets the
  // earlier selves of datanodes that have been wiped.
  void AwaitRepaired();

  // Returns the exit status of darpc-fs, whose output goes to the logs.
  int RunFs(const std::vector<std::string>& arguments) const;

  TestPostgres postgres;
  std::array<Machine, 2> namenodes;
  std::array<Machine, 4> datanodes;

 private:
  const TempDir directory_;
};

bool Leads(const Machine& namenode);

}  // namespace namenode::chaos
