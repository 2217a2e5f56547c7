#pragma once

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "darpc/namenode/client.h"
#include "services/namenode/cli/error_printer.h"
#include "services/namenode/cli/progress.h"

namespace namenode {

enum class Output { kText, kJson };

// Whether a call failed for want of an answer. The server may still have carried it out.
inline bool IsNoResponse(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status);
}

// The state of one run of a command. As on Unix, an error with one path is reported and the command
// goes on to the next, unless the NameNode is unreachable. The main thread owns it; other threads
// may use only `client` and `progress`.
class Session {
 public:
  Session(Client client, Output output, ErrorPrinter::Print print)
      : client_(std::move(client)), output_(output), printer_(std::move(print)) {}

  const Client& client() const { return client_; }
  const NameNodeRpc::Stub& namenode() const { return namenode_; }
  bool json() const { return output_ == Output::kJson; }
  Progress& progress() { return progress_; }

  // Reports `status` if it is an error, and returns whether it is OK.
  bool Check(const absl::Status& status);

  // Stops the progress, and summarises the errors that only repeated a cause.
  void Finish();

  uint64_t errors() const { return errors_; }

  // Whether to start no more work.
  bool stopped() const;

 private:
  bool NameNodeAnswers() const;

  Client client_;
  const NameNodeRpc::Stub namenode_{client_.channel()};
  Output output_;
  ErrorPrinter printer_;
  Progress progress_;
  uint64_t errors_ = 0;
  bool namenode_unreachable_ = false;
};

}  // namespace namenode
