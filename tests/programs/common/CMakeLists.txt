add_library(darpc_program_tests OBJECT log_test.cc program_test.cc settings_test.cc text_test.cc)
target_link_libraries(darpc_program_tests PUBLIC darpc_program GTest::gmock)

add_test(NAME Programs.Settings
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/settings_test.sh $<TARGET_FILE_DIR:namenode-rpc>)
add_test(NAME Programs.Streams
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/streams_test.sh $<TARGET_FILE_DIR:namenode-rpc>)
set_tests_properties(Programs.Settings Programs.Streams PROPERTIES TIMEOUT 300)

# A sanitizer needs far more address space than this test allows.
if(NOT DARPC_SANITIZE)
  add_test(NAME Programs.AddressSpace
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/address_space_test.sh $<TARGET_FILE_DIR:namenode-rpc>)
  set_tests_properties(Programs.AddressSpace PROPERTIES TIMEOUT 300)
endif()

if(TARGET darpc::prometheus)
  target_sources(darpc_program_tests PRIVATE prometheus_test.cc)
  target_link_libraries(darpc_program_tests PUBLIC darpc::prometheus darpc_test_support)
  add_test(NAME Programs.Metrics
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/metrics_test.sh $<TARGET_FILE_DIR:namenode-rpc>)
  set_tests_properties(Programs.Metrics PROPERTIES TIMEOUT 300)
  if(NOT DARPC_SANITIZE)
    add_test(NAME Package.Prometheus
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed_test.sh ${PROJECT_BINARY_DIR})
    set_tests_properties(Package.Prometheus PROPERTIES
      ENVIRONMENT CXX=${CMAKE_CXX_COMPILER}
      LABELS package
      TIMEOUT 300)
  endif()

  # Never built here. It puts the file in compile_commands.json, for clang-tidy and editors.
  add_library(darpc_prometheus_consumer OBJECT EXCLUDE_FROM_ALL consumer/app.cc)
  target_link_libraries(darpc_prometheus_consumer PRIVATE darpc::prometheus)
endif()

darpc_compile_by_directory(darpc_program_tests)
