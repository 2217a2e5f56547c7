darpc_add_proto(namenode_store_proto store/store.proto IMPORT_DIRS ${PROJECT_SOURCE_DIR})

add_library(namenode_server STATIC
  store/history.cc
  store/private_files.cc
  store/records.cc
  store/store.cc
  store/watermark.cc
  store/zeroed_logs.cc
  tree/lookup.cc
  tree/node_index.cc
  tree/operations.cc
  tree/transaction.cc
  tree/tree.cc
  admission.cc
  committer.cc
  datanode_manager.cc
  datanode_manager_registration.cc
  lease_manager.cc
  namenode.cc
  registry_service.cc
  service_lookups.cc
  service_mutations.cc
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
