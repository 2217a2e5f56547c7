add_library(namenode_datanode STATIC
  address.cc
  arena.cc
  block_fetcher.cc
  block_store.cc
  byte_semaphore.cc
  capacity_tracker.cc
  data_directory.cc
  datanode.cc
  deletion_log.cc
  disk_store.cc
  durable_file.cc
  identity_file.cc
  membership.cc
  memory_store.cc
  repairer.cc
  scrubber.cc)
darpc_compile_by_directory(namenode_datanode)
# GCC takes a coroutine that holds a lambda for a mistake, if its file is included by another.
# Clang and clang-tidy do not know that warning.
target_compile_options(namenode_datanode PRIVATE -Wno-unknown-warning-option -Wno-subobject-linkage)
target_link_libraries(namenode_datanode
  PUBLIC absl::btree absl::flat_hash_map absl::flat_hash_set absl::function_ref namenode_common
  PRIVATE absl::memory darpc_address_scope PkgConfig::darpc_xxhash)

add_executable(datanode-rpc main.cc)
target_compile_options(datanode-rpc PRIVATE ${darpc_cli11_options})
target_link_libraries(datanode-rpc PRIVATE darpc_program namenode_datanode)
