// How darpc-fs shows the things that several commands print.
#pragma once

#include <cstdint>
#include <string>

#include "services/namenode/cli/json.h"
#include "services/namenode/proto/namenode.pb.h"

namespace namenode {

inline bool IsDirectory(const Attributes& node) { return node.type() == NODE_TYPE_DIRECTORY; }
inline const char* TypeName(const Attributes& node) {
  return IsDirectory(node) ? "directory" : "file";
}
const char* ClassName(StorageClass storage_class);
const char* DivergenceName(Divergence divergence);

// A pipe or a file gets the exact bytes. A terminal gets them quoted if they could mislead it.
std::string ForStdout(const std::string& name);

// Such as "512 B" or "1.5 MiB".
std::string FormatBytes(uint64_t bytes);

// The same, or "unknown" for the blocks of a datanode that reports no sizes.
std::string FormatBytes(const Amount& amount);

// Such as "1 file" or "2 files".
std::string Count(uint64_t number, const std::string& one, const std::string& many);

// A random id in hexadecimal: as a number, many readers of JSON would round it.
std::string FormatId(uint64_t id);

// Its address, or its id if the NameNode has no address for it.
std::string DatanodeName(const Datanode& datanode);

JsonObject NodeJson(const std::string& path, const Attributes& node);

}  // namespace namenode
