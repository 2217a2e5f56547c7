darpc_add_proto(namenode_proto namenode.proto IMPORT_DIRS ${PROJECT_SOURCE_DIR})

add_library(namenode_path STATIC path.cc)
target_link_libraries(namenode_path
  PUBLIC absl::inlined_vector absl::statusor absl::strings darpc_printable)

add_library(namenode_client STATIC client.cc)
target_link_libraries(namenode_client PUBLIC absl::function_ref namenode_path namenode_proto)

add_library(namenode_server STATIC connection_log.cc node.cc service.cc tree.cc)
target_link_libraries(namenode_server
  PUBLIC absl::function_ref absl::time namenode_path namenode_proto)

add_executable(namenode-rpc namenode_main.cc)
target_link_libraries(namenode-rpc PRIVATE darpc_program namenode_server)

add_executable(darpc-fs fs/bench.cc fs/commands.cc fs/main.cc)
target_link_libraries(darpc-fs PRIVATE absl::str_format darpc_program namenode_client)

darpc_compile_by_directory(namenode_server)
darpc_compile_by_directory(darpc-fs)
install(TARGETS namenode-rpc darpc-fs)
