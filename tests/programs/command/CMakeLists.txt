darpc_add_proto(darpc_zoo_proto zoo.proto)
add_executable(darpc_test_zoo zoo_server.cc)
target_link_libraries(darpc_test_zoo PRIVATE absl::cord darpc_zoo_proto)

foreach(part browse call input load stats brief)
  foreach(scheme shm tcp)
    add_test(NAME Command.${part}/${scheme}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${part}_test.sh $<TARGET_FILE_DIR:darpc_command>
                     ${scheme}://127.0.0.1:0)
    set_tests_properties(Command.${part}/${scheme} PROPERTIES TIMEOUT 600)
  endforeach()
endforeach()
