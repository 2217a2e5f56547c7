# What needs the real kernel: other processes, signals, sockets and, in the guest, Soft-RoCE.
add_executable(darpc_test_peer haul.cc peer_main.cc)
target_link_libraries(darpc_test_peer PRIVATE darpc_test_support)
target_compile_options(darpc_test_peer PRIVATE -O0)

darpc_add_test_objects(darpc_process_tests
  addresses_test.cc
  crash_test.cc
  fallback_test.cc
  footprint.cc
  options_test.cc
  partition_test.cc
  peer.cc
  shm_test.cc
  softroce_test.cc
  stopped_peer_test.cc
  tcp_test.cc)
target_link_libraries(darpc_process_tests PUBLIC darpc_rig PkgConfig::darpc_rdma)
add_dependencies(darpc_process_tests darpc_test_peer)
