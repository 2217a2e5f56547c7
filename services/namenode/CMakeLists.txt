find_package(PkgConfig REQUIRED)
pkg_check_modules(darpc_libpq REQUIRED IMPORTED_TARGET libpq)
pkg_check_modules(darpc_rocksdb REQUIRED IMPORTED_TARGET rocksdb)
pkg_check_modules(darpc_xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)

darpc_add_proto(namenode_proto proto/darpc/namenode/datanode.proto proto/darpc/namenode/namenode.proto
                IMPORT_DIRS proto)

add_library(namenode_common STATIC common/checksums.cc common/file.cc common/leader_finder.cc common/path.cc)
darpc_compile_by_directory(namenode_common)
target_link_libraries(namenode_common
  PUBLIC absl::inlined_vector absl::str_format absl::strings darpc_printable namenode_proto
  PRIVATE PkgConfig::darpc_xxhash)

# Only some builds of libxxhash, for x86, choose their vector instructions at run time.
include(CheckCXXSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::darpc_xxhash)
check_cxx_symbol_exists(XXH3_64bits_dispatch xxh_x86dispatch.h NAMENODE_XXH3_DISPATCH)
if(NAMENODE_XXH3_DISPATCH)
  target_compile_definitions(namenode_common PRIVATE NAMENODE_XXH3_DISPATCH)
endif()

add_subdirectory(cli)
add_subdirectory(client)
add_subdirectory(datanode)
add_subdirectory(server)
