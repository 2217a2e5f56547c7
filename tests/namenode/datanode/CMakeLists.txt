add_executable(datanode_tests
  arena_test.cc
  blocks_test.cc
  disk_test.cc
  fixture.cc
  membership_test.cc
  memory_test.cc
  rollback_test.cc
  scale_test.cc
  sync_hook.cc)
darpc_compile_by_directory(datanode_tests)
target_link_libraries(datanode_tests PRIVATE
  absl::cleanup darpc_real_networks namenode_datanode namenode_server GTest::gmock_main)

add_test(NAME datanode_tests COMMAND datanode_tests --gtest_brief=1)
add_test(NAME Datanode.Program
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/program_test.sh $<TARGET_FILE_DIR:datanode-rpc>
                 127.0.0.1:0)
add_test(NAME Datanode.Remote
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/remote_test.sh $<TARGET_FILE_DIR:datanode-rpc>)
set_tests_properties(Datanode.Remote PROPERTIES SKIP_RETURN_CODE 77)
set_tests_properties(datanode_tests Datanode.Program Datanode.Remote PROPERTIES TIMEOUT 600)
set_tests_properties(datanode_tests PROPERTIES COST 25)
