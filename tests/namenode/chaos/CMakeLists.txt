add_executable(unfenced-namenode unfenced_namenode.cc)
target_link_libraries(unfenced-namenode PRIVATE namenode_server)

add_executable(namenode_chaos_tests chaos_test.cc cluster.cc model.cc)
darpc_compile_by_directory(namenode_chaos_tests)
target_link_libraries(namenode_chaos_tests PRIVATE
  darpc_test_support namenode_client namenode_server GTest::gmock_main)
add_dependencies(namenode_chaos_tests darpc-fs datanode-rpc namenode-rpc unfenced-namenode)

add_test(NAME namenode_chaos_tests COMMAND namenode_chaos_tests --gtest_brief=1)
set_tests_properties(namenode_chaos_tests PROPERTIES COST 80 TIMEOUT 900)
