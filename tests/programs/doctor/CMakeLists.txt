add_executable(darpc_doctor_tests hardware_test.cc server_probe_test.cc)
target_link_libraries(darpc_doctor_tests PRIVATE darpc_doctor absl::strings GTest::gmock_main)
darpc_compile_by_directory(darpc_doctor_tests)

add_test(NAME Doctor.ChecksHardwareAndServers COMMAND darpc_doctor_tests --gtest_brief=1)
add_test(NAME Doctor.FindsFaultsOfAHost
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/host_test.sh $<TARGET_FILE_DIR:darpc_command>)
set_tests_properties(Doctor.ChecksHardwareAndServers Doctor.FindsFaultsOfAHost
                     PROPERTIES TIMEOUT 120 SKIP_RETURN_CODE 77)
