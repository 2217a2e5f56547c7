// Formatting that several commands share.
#pragma once

#include <cstdint>
#include <string>

#include "darpc/namenode/namenode.pb.h"
#include "services/namenode/cli/json.h"
#include "services/namenode/common/messages.h"

namespace namenode {

inline bool IsDirectory(const Attributes& node) { return node.type() == NODE_TYPE_DIRECTORY; }
inline const char* TypeName(const Attributes& node) {
  return IsDirectory(node) ? "directory" : "file";
}
const char* DivergenceName(Divergence divergence);

// Quotes `name` if stdout is a terminal and the name has control characters. A pipe or a file gets
// the exact bytes.
std::string ForStdout(const std::string& name);

// Returns text such as "512 B" or "1.5 MiB".
std::string FormatBytes(uint64_t bytes);

// Returns "unknown" for the blocks of a datanode that reports no sizes.
std::string FormatBytes(const Amount& amount);

// Formats a random id in hexadecimal, since many JSON readers would round it as a number.
std::string FormatId(uint64_t id);

// Returns the datanode's address, or its id if the NameNode has no address for it.
std::string DatanodeName(const Datanode& datanode);

JsonObject NodeJson(const std::string& path, const Attributes& node);

}  // namespace namenode
