add_library(darpc_namenode_tests OBJECT service_test.cc tree_test.cc)
target_compile_options(darpc_namenode_tests PRIVATE -O0) # Optimising tests costs time and shows nothing.
target_link_libraries(darpc_namenode_tests PUBLIC namenode_client namenode_server GTest::gmock)

foreach(scheme shm tcp)
  add_test(NAME NameNode.ProgramsWorkEndToEnd/${scheme}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/programs_test.sh $<TARGET_FILE_DIR:namenode-rpc>
                   ${scheme}://127.0.0.1:0)
  set_tests_properties(NameNode.ProgramsWorkEndToEnd/${scheme} PROPERTIES TIMEOUT 120)
endforeach()
