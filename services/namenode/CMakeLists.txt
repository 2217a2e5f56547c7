find_package(PkgConfig REQUIRED)
pkg_check_modules(darpc_rocksdb REQUIRED IMPORTED_TARGET rocksdb)
pkg_check_modules(darpc_xxhash REQUIRED IMPORTED_TARGET libxxhash)

darpc_add_proto(namenode_proto proto/datanode.proto proto/namenode.proto IMPORT_DIRS ${PROJECT_SOURCE_DIR})

add_library(namenode_common STATIC common/file.cc common/path.cc)
darpc_compile_by_directory(namenode_common)
target_link_libraries(namenode_common
  PUBLIC absl::inlined_vector absl::str_format absl::strings darpc_printable namenode_proto)

add_subdirectory(cli)
add_subdirectory(client)
add_subdirectory(datanode)
add_subdirectory(server)
