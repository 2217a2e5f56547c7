#pragma once

#include <atomic>
#include <memory>
#include <set>
#include <vector>

#include "darpc/darpc.h"
#include "services/namenode/common/mutex.h"
#include "services/namenode/server/peer_info.h"
#include "services/namenode/server/subnet.h"

namespace namenode {

struct AdmissionOptions {
  std::vector<Subnet> allow = {};  // An empty list allows every address.
  int max_clients = 4096;          // Datanodes do not count.
};

// Admits or refuses each connection, hands it the Leader, and releases what its peer holds when it
// closes. The NameNode owns it. The server calls its hooks on any core, and any thread the rest.
class Admission {
 public:
  // `log` gets a line as each connection opens or closes.
  Admission(AdmissionOptions options, darpc::LogSink log)
      : options_(std::move(options)), log_(std::move(log)) {}

  darpc::ServerHooks hooks();
  int clients() const { return clients_; }

  // Both close the connections that were opened in the other role.
  void Lead(std::shared_ptr<Leader> leader);
  void StandBy(const absl::Status& why);

 private:
  absl::Status Accept(darpc::Connection& connection);
  void Open(darpc::Connection& connection);
  void Close(darpc::Connection& connection, const absl::Status& reason);
  absl::Status CheckLeads();

  const AdmissionOptions options_;
  const darpc::LogSink log_;
  std::atomic<int> clients_ = 0;

  Mutex mutex_;
  std::shared_ptr<Leader> leader_ ABSL_GUARDED_BY(mutex_);
  absl::Status why_no_leader_ ABSL_GUARDED_BY(mutex_) = absl::UnavailableError("it is starting");
  std::set<darpc::Connection*> open_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace namenode
