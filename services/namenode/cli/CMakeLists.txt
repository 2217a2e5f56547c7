add_library(namenode_cli STATIC
  bench/bench.cc
  bench/file_loads.cc
  bench/lookup_tree.cc
  bench/lookups.cc
  bench/meter.cc
  bench/workspace.cc
  copy.cc
  descriptor.cc
  discard.cc
  error_printer.cc
  findings.cc
  format.cc
  fsck.cc
  get.cc
  interruption.cc
  inventory.cc
  jobs.cc
  list.cc
  local_tree.cc
  names.cc
  progress.cc
  put.cc
  session.cc
  space.cc
  staged_file.cc
  walk.cc)
darpc_compile_by_directory(namenode_cli)
target_link_libraries(namenode_cli
  PUBLIC absl::btree absl::function_ref absl::str_format absl::time darpc_json
         namenode_client namenode_common)

add_executable(darpc-fs main.cc)
target_compile_options(darpc-fs PRIVATE ${darpc_cli11_options})
target_link_libraries(darpc-fs PRIVATE darpc_program namenode_cli)
