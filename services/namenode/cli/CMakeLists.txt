add_library(namenode_cli STATIC
  backup.cc
  bench/bench.cc
  bench/file_workloads.cc
  bench/lookup_tree.cc
  bench/lookup_workload.cc
  bench/meter.cc
  bench/workspace.cc
  copy.cc
  cp.cc
  datanode_commands.cc
  discard.cc
  error_printer.cc
  format.cc
  fsck.cc
  fsck_report.cc
  get.cc
  interruption.cc
  inventory.cc
  job_queue.cc
  list.cc
  local_file.cc
  local_tree.cc
  maintenance.cc
  namespace_commands.cc
  progress.cc
  put.cc
  session.cc
  staged_file.cc
  walk.cc)
darpc_compile_by_directory(namenode_cli)
target_link_libraries(namenode_cli
  PUBLIC absl::btree absl::function_ref absl::str_format absl::time darpc_json
         namenode_client namenode_common)

add_executable(darpc-fs main.cc)
target_compile_options(darpc-fs PRIVATE ${darpc_cli11_options})
target_link_libraries(darpc-fs PRIVATE darpc_program namenode_cli)
