#pragma once

#include <atomic>
#include <vector>

#include "darpc/darpc.h"
#include "services/namenode/server/datanodes.h"
#include "services/namenode/server/leases.h"
#include "services/namenode/server/subnet.h"

namespace namenode {

// Who may connect.
struct Admission {
  std::vector<Subnet> allow = {};  // Empty for everybody.
  int max_clients = 4096;          // Datanodes do not count.
};

// The server's hooks: lets peers in, and ends what they hold when they go.
class Door {
 public:
  // `log` gets a line as each connection opens or closes.
  Door(Admission admission, Leases& leases, Datanodes& datanodes, darpc::LogSink log)
      : admission_(std::move(admission)),
        leases_(leases),
        datanodes_(datanodes),
        log_(std::move(log)) {}

  darpc::ServerHooks hooks();
  int clients() const { return clients_; }

 private:
  absl::Status Accept(darpc::Connection& connection);
  void Open(const darpc::Connection& connection);
  void Close(const darpc::Connection& connection, const absl::Status& reason);

  const Admission admission_;
  Leases& leases_;
  Datanodes& datanodes_;
  const darpc::LogSink log_;
  std::atomic<int> clients_ = 0;
};

}  // namespace namenode
