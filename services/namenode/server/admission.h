#pragma once

#include <atomic>
#include <vector>

#include "darpc/darpc.h"
#include "services/namenode/server/datanode_manager.h"
#include "services/namenode/server/lease_manager.h"
#include "services/namenode/server/subnet.h"

namespace namenode {

struct AdmissionOptions {
  std::vector<Subnet> allow = {};  // An empty list allows every address.
  int max_clients = 4096;          // Datanodes do not count.
};

// Admits or refuses each connection, and releases a peer's leases and registration when it
// disconnects. The NameNode owns it, and the server calls its hooks on any core.
class Admission {
 public:
  // `log` gets a line as each connection opens or closes.
  Admission(AdmissionOptions options, LeaseManager& leases, DatanodeManager& datanodes,
            darpc::LogSink log)
      : options_(std::move(options)),
        leases_(leases),
        datanodes_(datanodes),
        log_(std::move(log)) {}

  darpc::ServerHooks hooks();
  int clients() const { return clients_; }

 private:
  absl::Status Accept(darpc::Connection& connection);
  void Open(const darpc::Connection& connection);
  void Close(const darpc::Connection& connection, const absl::Status& reason);

  const AdmissionOptions options_;
  LeaseManager& leases_;
  DatanodeManager& datanodes_;
  const darpc::LogSink log_;
  std::atomic<int> clients_ = 0;
};

}  // namespace namenode
