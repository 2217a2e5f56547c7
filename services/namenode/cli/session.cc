#include "services/namenode/cli/session.h"

#include "services/namenode/cli/interruption.h"

namespace namenode {

bool Session::Check(const absl::Status& status) {
  if (status.ok()) return true;
  ++errors_;
  const bool no_answer = IsNoResponse(status);
  // The remaining work in flight fails for a reason that has already been reported.
  if (Interrupted() || (namenode_unreachable_ && no_answer)) return false;
  progress_.WhileHidden([&] { printer_.Add(status); });
  if (no_answer) namenode_unreachable_ = !NameNodeAnswers();  // It may have been a datanode.
  return false;
}

void Session::Finish() {
  progress_.Stop();
  printer_.PrintCounts();
}

bool Session::stopped() const { return namenode_unreachable_ || Interrupted(); }

bool Session::NameNodeAnswers() const {
  const darpc::CallOptions options = client_.call_options();
  return (options.wait_for_ready || client_.channel().state() == darpc::ChannelState::kReady) &&
         namenode_.Ping({}, options).Get().ok();
}

}  // namespace namenode
