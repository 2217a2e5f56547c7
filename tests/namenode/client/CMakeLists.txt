# The tests of copies also run on the simulated NIC.
add_library(namenode_copies_tests OBJECT cluster.cc copies_test.cc)
darpc_compile_by_directory(namenode_copies_tests)
target_link_libraries(namenode_copies_tests PUBLIC namenode_client namenode_datanode namenode_server GTest::gmock)

add_executable(namenode_simulated_tests ../../support/simulated_networks.cc)
target_link_libraries(namenode_simulated_tests PRIVATE darpc_simnic namenode_copies_tests GTest::gmock_main)
add_test(NAME namenode_simulated_tests COMMAND namenode_simulated_tests --gtest_brief=1)
set_tests_properties(namenode_simulated_tests PROPERTIES COST 25 TIMEOUT 900)

add_executable(namenode_client_tests
  darpc_fs_test.cc
  faulty_server_test.cc
  files_test.cc
  reader_failures_test.cc
  writer_failures_test.cc)
darpc_compile_by_directory(namenode_client_tests)
target_link_libraries(namenode_client_tests PRIVATE
  darpc_real_networks namenode_cli namenode_copies_tests GTest::gmock_main)
add_dependencies(namenode_client_tests darpc-fs)

add_test(NAME namenode_client_tests COMMAND namenode_client_tests --gtest_brief=1)
set_tests_properties(namenode_client_tests PROPERTIES COST 25 TIMEOUT 900)
