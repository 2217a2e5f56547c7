# What needs the real kernel: other processes, signals, sockets and, in the guest, Soft-RoCE.
add_executable(darpc_test_peer large_transfer.cc peer_main.cc)
target_link_libraries(darpc_test_peer PRIVATE cache_proto darpc_real_networks darpc_test_support)

darpc_add_test_objects(darpc_process_tests
  addresses_test.cc
  crash_test.cc
  failing_fleet_test.cc
  fallback_test.cc
  options_test.cc
  partition_test.cc
  peer.cc
  resource_snapshot.cc
  shm_test.cc
  softroce_test.cc
  stopped_peer_test.cc
  tcp_test.cc)
target_link_libraries(darpc_process_tests PUBLIC cache_proto darpc_harness PkgConfig::darpc_rdma)
add_dependencies(darpc_process_tests darpc_test_peer)

add_executable(darpc_lifecycle_tests lifecycle_test.cc)
target_link_libraries(darpc_lifecycle_tests PRIVATE darpc_real_networks darpc_test_support GTest::gmock_main)
add_test(NAME darpc_lifecycle_tests COMMAND darpc_lifecycle_tests --gtest_brief=1)

add_executable(darpc_names_tests names_test.cc)
target_link_libraries(darpc_names_tests PRIVATE darpc_real_networks darpc_test_support GTest::gmock_main)
add_test(NAME darpc_names_tests COMMAND darpc_names_tests --gtest_brief=1)
set_tests_properties(darpc_names_tests PROPERTIES TIMEOUT 300)

# An exported unique symbol would keep the plugin loaded by accident, so it exports only its own.
add_library(darpc_test_plugin MODULE plugin.cc)
target_link_libraries(darpc_test_plugin PRIVATE darpc::darpc)
target_link_options(darpc_test_plugin PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(darpc_test_plugin PROPERTIES CXX_VISIBILITY_PRESET hidden)
add_executable(darpc_test_plugin_host plugin_host.cc)
target_link_libraries(darpc_test_plugin_host PRIVATE ${CMAKE_DL_LIBS})
add_test(NAME Process.SurvivesUnloadingAPlugin
         COMMAND darpc_test_plugin_host $<TARGET_FILE:darpc_test_plugin>)
set_tests_properties(darpc_lifecycle_tests Process.SurvivesUnloadingAPlugin PROPERTIES TIMEOUT 900)
set_tests_properties(darpc_lifecycle_tests PROPERTIES COST 30)
