// The encoding of a namespace as the keys and values of a Database.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "services/namenode/server/store/cluster_records.h"
#include "services/namenode/server/store/database.h"
#include "services/namenode/server/store/store.pb.h"
#include "services/namenode/server/tree/node.h"

namespace namenode {

inline constexpr int kStoreFormat = 3;

inline constexpr std::string_view kFormatKey = "format";
inline constexpr std::string_view kHeaderKey = "header";
inline constexpr std::string_view kBlockPrefix = "b";
inline constexpr std::string_view kDatanodePrefix = "d";
inline constexpr std::string_view kNodePrefix = "n";
inline constexpr std::string_view kRunPrefix = "r";
inline constexpr std::string_view kTombstonePrefix = "t";
inline constexpr size_t kIdBytes = sizeof(uint64_t);

// Ids are big-endian, so that keys sort as their ids do.
std::string EncodeKey(std::string_view prefix, uint64_t id);
uint64_t DecodeId(std::string_view bytes);

std::string NodeKey(NodeId parent, std::string_view name);

Database::Change PutNode(const Node& node);
void AppendChanges(const ClusterRecords& records, Database::Batch& batch);

// The two records that say what all the others are.
struct StoreHeader {
  // Fails if the store is damaged, or is too new for this program.
  static absl::StatusOr<StoreHeader> Read(Database& database);

  int format = 0;  // Zero for a new store.
  stored::Header fields = {};
};

// Returns the error for a store that cannot be opened. `name` is as in `Database::name`.
absl::Status CannotOpen(const std::string& name, const absl::Status& why);

}  // namespace namenode
