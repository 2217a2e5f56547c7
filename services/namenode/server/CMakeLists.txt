darpc_add_proto(namenode_store_proto store/store.proto IMPORT_DIRS ${PROJECT_SOURCE_DIR})

add_library(namenode_server STATIC
  cluster/block_map.cc
  cluster/datanode_manager.cc
  cluster/datanode_manager_blocks.cc
  cluster/datanode_manager_operations.cc
  cluster/datanode_manager_registration.cc
  cluster/repair_plan.cc
  cluster/replicator.cc
  postgres/connection.cc
  postgres/election.cc
  postgres/postgres_database.cc
  store/backup.cc
  store/history.cc
  store/loader.cc
  store/private_files.cc
  store/records.cc
  store/rocks_database.cc
  store/store.cc
  store/watermark.cc
  store/zeroed_logs.cc
  tree/huge_pages.cc
  tree/lookup.cc
  tree/node.cc
  tree/node_index.cc
  tree/operations.cc
  tree/transaction.cc
  tree/tree.cc
  admission.cc
  backup_sessions.cc
  committer.cc
  health_monitor.cc
  leader.cc
  lease_manager.cc
  namenode.cc
  reader_table.cc
  registry_service.cc
  restore.cc
  service_lookups.cc
  service_mutations.cc
  service_operations.cc
  service_writing.cc
  stat_batcher.cc
  subnet.cc)
darpc_compile_by_directory(namenode_server)
target_link_libraries(namenode_server
  PUBLIC absl::btree absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::function_ref absl::int128
         namenode_common namenode_store_proto PkgConfig::darpc_libpq PkgConfig::darpc_rocksdb)

add_executable(namenode-rpc gauges.cc main.cc)
target_compile_options(namenode-rpc PRIVATE ${darpc_cli11_options})
target_link_libraries(namenode-rpc PRIVATE darpc_program namenode_server)
