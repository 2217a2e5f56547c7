// Converts the small messages of namenode.proto to plain types and to text.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "services/namenode/common/protocol.h"
#include "services/namenode/proto/namenode.pb.h"
#include "src/program/printable.h"

namespace namenode {

inline Position FromMessage(const HistoryPosition& message) {
  return {RunId{message.run()}, message.commit()};
}

inline HistoryPosition ToMessage(Position position) {
  HistoryPosition message;
  message.set_run(Raw(position.run));
  message.set_commit(position.commit);
  return message;
}

// Returns text such as "2 blocks (8192 bytes)".
inline std::string ToText(const Amount& amount) {
  return absl::StrCat(amount.blocks(), amount.blocks() == 1 ? " block (" : " blocks (",
                      amount.bytes(), " bytes)");
}

// Returns "the datanode at ADDRESS", for a message.
inline std::string DisplayName(const Datanode& datanode) {
  if (datanode.address().empty()) return "a datanode of unknown address";
  return "the datanode at " + darpc::program::Printable(datanode.address());
}

// The datanode's log and df both say this of a datanode that is in service and has orphans.
inline constexpr char kOrphansAdvice[] =
    "Either a crash or an earlier release left them, or the NameNode's store is an older copy. So "
    "the datanode also holds the space of removed files that were written before the NameNode "
    "started. If the NameNode has the right --data-dir, run darpc-fs discard to free it all";

// The errors that two processes both report, and so must word alike.
inline absl::Status LeaseEndedError() {
  return absl::AbortedError(
      "the lease has ended: it expired, or its connection, its file or the NameNode went away");
}
inline absl::Status WrongNamespaceError(NamespaceId of_blocks, NamespaceId served) {
  return absl::FailedPreconditionError(
      absl::StrFormat("the datanode has blocks of namespace %016x, but this NameNode serves %016x",
                      Raw(of_blocks), Raw(served)));
}

}  // namespace namenode
