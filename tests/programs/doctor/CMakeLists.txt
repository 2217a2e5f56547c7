add_executable(darpc_doctor_tests hardware_test.cc visit_test.cc)
target_link_libraries(darpc_doctor_tests PRIVATE darpc_doctor absl::strings GTest::gmock_main)
darpc_compile_by_directory(darpc_doctor_tests)

add_test(NAME Doctor.JudgesHardwareAndServers COMMAND darpc_doctor_tests --gtest_brief=1)
add_test(NAME Doctor.FindsFaultsOfAHost
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/host_test.sh $<TARGET_FILE_DIR:darpc_command>)
set_tests_properties(Doctor.JudgesHardwareAndServers Doctor.FindsFaultsOfAHost
                     PROPERTIES TIMEOUT 120 SKIP_RETURN_CODE 77)
