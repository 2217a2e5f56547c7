// The small messages of namenode.proto, to and from the types that the code uses.
#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "services/namenode/common/protocol.h"
#include "services/namenode/proto/namenode.pb.h"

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

// Such as "2 blocks (8192 bytes)".
inline std::string ToText(const Amount& amount) {
  return absl::StrCat(amount.blocks(), amount.blocks() == 1 ? " block (" : " blocks (",
                      amount.bytes(), " bytes)");
}

}  // namespace namenode
