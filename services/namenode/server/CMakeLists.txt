darpc_add_proto(namenode_store_proto store/store.proto IMPORT_DIRS ${PROJECT_SOURCE_DIR})

add_library(namenode_server STATIC
  store/history.cc
  store/private_files.cc
  store/records.cc
  store/store.cc
  store/watermark.cc
  store/zeroed_logs.cc
  tree/changes.cc
  tree/index.cc
  tree/lookup.cc
  tree/transaction.cc
  tree/tree.cc
  committer.cc
  datanodes.cc
  datanodes_registration.cc
  door.cc
  leases.cc
  namenode.cc
  registry.cc
  service_changes.cc
  service_lookups.cc
  service_writing.cc
  stat_batcher.cc
  subnet.cc)
darpc_compile_by_directory(namenode_server)
target_link_libraries(namenode_server
  PUBLIC absl::btree absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::function_ref
         namenode_common namenode_store_proto PkgConfig::darpc_rocksdb)

add_executable(namenode-rpc main.cc)
target_compile_options(namenode-rpc PRIVATE ${darpc_cli11_options})
target_link_libraries(namenode-rpc PRIVATE darpc_program namenode_server)
