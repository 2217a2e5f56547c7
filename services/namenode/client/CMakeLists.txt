add_library(namenode_client STATIC
  block_cache.cc
  block_reader.cc
  block_writer.cc
  client.cc
  client_impl.cc
  datanode_channel.cc
  errors.cc
  file_reader.cc
  file_writer.cc
  held_lease.cc
  lease_table.cc
  locate.cc
  read_error.cc
  timer.cc)
darpc_compile_by_directory(namenode_client)
target_include_directories(namenode_client PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/../include>)
target_link_libraries(namenode_client
  PUBLIC namenode_proto
  PRIVATE absl::cleanup absl::flat_hash_map absl::flat_hash_set namenode_common)
add_library(darpc::namenode ALIAS namenode_client)
