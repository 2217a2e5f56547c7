#include "services/namenode/server/store/records.h"

#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "services/namenode/server/tree/lookup.h"

namespace namenode {
namespace {

std::string KeyOf(DatanodeId id) { return EncodeKey(kDatanodePrefix, Raw(id)); }
std::string KeyOf(BlockId id) { return EncodeKey(kBlockPrefix, Raw(id)); }

std::string KeyOf(Replica replica) {
  return EncodeKey(EncodeKey(kTombstonePrefix, Raw(replica.datanode)), Raw(replica.block));
}

std::string ValueOf(const Datanode& datanode) { return datanode.SerializeAsString(); }

std::string ValueOf(const BlockRecord& block) {
  stored::Block record;
  record.set_file_id(Raw(block.file->id));
  record.set_offset(block.offset);
  record.set_length(block.length);
  record.set_checksum(block.checksum);
  for (const DatanodeId datanode : block.datanodes) record.add_datanode_ids(Raw(datanode));
  return record.SerializeAsString();
}

std::string ValueOf(Tombstone tombstone) {
  stored::Tombstone record;
  record.set_length(tombstone.length);
  record.set_uncommitted(tombstone.cause == FREE_CAUSE_UNCOMMITTED);
  record.set_surplus(tombstone.cause == FREE_CAUSE_SURPLUS);
  return record.SerializeAsString();
}

// A database whose first commit was cut short has neither key.
absl::Status ReadHeaderInto(Database& database, StoreHeader& header) {
  absl::StatusOr<std::optional<std::string>> text = database.Get(kFormatKey);
  if (!text.ok() || !text->has_value()) return text.status();
  if (!absl::SimpleAtoi(**text, &header.format) || header.format < 1) {
    return absl::DataLossError("its format is not a positive number");
  }
  if (header.format > kStoreFormat) {
    return absl::FailedPreconditionError(absl::StrCat("it has format ", header.format,
                                                      ", and this version reads up to ",
                                                      kStoreFormat, "; use a newer namenode-rpc"));
  }
  text = database.Get(kHeaderKey);
  if (!text.ok()) return text.status();
  if (!header.fields.ParseFromString(text->value_or("")) || header.fields.commits() == 0) {
    return absl::DataLossError("its header cannot be read");
  }
  if (header.fields.required_features().empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("it uses the feature ", QuotePath(header.fields.required_features(0)),
                   ", which this version lacks; use a newer namenode-rpc"));
}

}  // namespace

std::string EncodeKey(std::string_view prefix, uint64_t id) {
  std::string key(prefix);
  for (size_t i = kIdBytes; i-- > 0;) key += static_cast<char>(id >> (8 * i));
  return key;
}

uint64_t DecodeId(std::string_view bytes) {
  uint64_t id = 0;
  for (const unsigned char byte : bytes.substr(0, kIdBytes)) id = id << 8 | byte;
  return id;
}

std::string NodeKey(NodeId parent, std::string_view name) {
  return EncodeKey(kNodePrefix, Raw(parent)).append(name);
}

Database::Change PutNode(const Node& node) {
  stored::Node record;
  record.set_id(Raw(node.id));
  record.set_is_directory(node.is_directory());
  record.set_modified_ns(node.modified_ns);
  record.set_storage_class(node.storage_class);
  record.set_replicas(node.replicas);
  if (!node.is_directory()) record.set_size(node.size());
  return {NodeKey(node.parent->id, View(node.name)), record.SerializeAsString()};
}

void AppendChanges(const ClusterRecords& records, Database::Batch& batch) {
  const auto append = [&batch](const auto& list) {
    for (const auto& [key, value] : list) {
      batch.push_back({KeyOf(key), value ? std::optional(ValueOf(*value)) : std::nullopt});
    }
  };
  append(records.datanodes);
  append(records.blocks);
  append(records.tombstones);
}

absl::StatusOr<StoreHeader> StoreHeader::Read(Database& database) {
  StoreHeader header;
  absl::Status status = ReadHeaderInto(database, header);
  if (status.ok()) status = database.CheckCommits(header.fields.commits());
  if (!status.ok()) return status;
  return header;
}

absl::Status CannotOpen(const std::string& name, const absl::Status& why) {
  if (!absl::IsDataLoss(why)) return Cannot("open", name, why);
  return Cannot("open", name, absl::DataLossError(absl::StrCat("it is damaged: ", why.message())));
}

}  // namespace namenode
