add_library(namenode_client STATIC
  block_cache.cc
  block_reader.cc
  block_writer.cc
  checksums.cc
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
target_link_libraries(namenode_client
  PUBLIC namenode_common
  PRIVATE absl::cleanup absl::flat_hash_map absl::flat_hash_set PkgConfig::darpc_xxhash)

# Only some builds of libxxhash, for x86, choose their vector instructions at run time.
include(CheckCXXSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::darpc_xxhash)
check_cxx_symbol_exists(XXH3_64bits_dispatch xxh_x86dispatch.h NAMENODE_XXH3_DISPATCH)
if(NAMENODE_XXH3_DISPATCH)
  target_compile_definitions(namenode_client PRIVATE NAMENODE_XXH3_DISPATCH)
endif()
