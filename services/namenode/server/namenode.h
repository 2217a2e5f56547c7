#pragma once

#include <condition_variable>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "darpc/darpc.h"
#include "services/namenode/server/admission.h"
#include "services/namenode/server/health_monitor.h"
#include "services/namenode/server/options.h"
#include "services/namenode/server/postgres/election.h"
#include "services/namenode/server/registry_service.h"
#include "services/namenode/server/service.h"

namespace namenode {

// Owns every part of a NameNode except its darpc::Server, which it must outlive. The server calls
// it on any core.
//
//   darpc::Server::Start(address, namenode->services(), {.hooks = namenode->hooks()});
//
// On PostgreSQL it goes back and forth between standing by and leading. On any other store it leads
// from the start. Its own thread makes those changes, and runs the Leader's chores.
class NameNode {
 public:
  // Blocks while it loads the store, unless another NameNode leads.
  static absl::StatusOr<std::unique_ptr<NameNode>> Open(NameNodeOptions options = {});

  ~NameNode();

  std::vector<darpc::Service*> services() { return {&service_, &registry_}; }
  darpc::ServerHooks hooks() { return admission_.hooks(); }

  // Call this before the server drains. The NameNode then neither takes over nor takes the
  // datanodes that leave for dead. The destructor calls it too.
  void StopChores();

  // Returns a recent usage, or nothing while it stands by. Any thread may call it.
  std::optional<Usage> usage();

 private:
  explicit NameNode(NameNodeOptions options) : options_(std::move(options)) {}

  absl::Status Start();
  void Run();

  // These are the transitions. Only one thread at a time calls them.
  absl::Status TryToLead();
  void Lead(std::shared_ptr<Leader> leader);
  void StepDown();
  void StandBy(const std::string& why);

  void CheckHealth();

  // Sleeps, and returns false after `StopChores`.
  bool Pause(std::chrono::microseconds duration);

  const NameNodeOptions options_;
  Admission admission_{options_.admission, options_.log};
  NameNodeService service_{admission_};
  RegistryService registry_;
  HealthMonitor health_{options_};

  std::optional<postgres::Election> election_;
  std::shared_ptr<postgres::Term> term_;
  std::shared_ptr<Leader> leader_;  // Null while it stands by.
  std::string why_standing_by_;

  Mutex mutex_;
  std::condition_variable_any wake_;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<Usage> usage_ ABSL_GUARDED_BY(mutex_);
  std::thread thread_;
};

}  // namespace namenode
