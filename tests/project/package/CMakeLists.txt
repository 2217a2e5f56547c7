# Each builds projects of its own, with none of this build's sanitizers.
if(NOT DARPC_SANITIZE)
  foreach(route deb fetch install migration)
    add_test(NAME Package.${route} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${route}_test.sh ${PROJECT_BINARY_DIR})
    set_tests_properties(Package.${route} PROPERTIES
      ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}"
      COST 100
      LABELS package
      SKIP_RETURN_CODE 77
      TIMEOUT 1200)
  endforeach()
endif()

set(include_directories $<TARGET_PROPERTY:darpc,INCLUDE_DIRECTORIES>)
if(TARGET darpc_prometheus)
  list(APPEND include_directories $<TARGET_PROPERTY:darpc_prometheus,INCLUDE_DIRECTORIES>)
else()
  set(left_out darpc/prometheus.h)
endif()
add_test(NAME Package.HeadersStandAlone
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/headers_test.sh
                 ${CMAKE_CXX_COMPILER_LAUNCHER} ${CMAKE_CXX_COMPILER}
                 "-I$<JOIN:${include_directories},;-I>" COMMAND_EXPAND_LISTS)
set_tests_properties(Package.HeadersStandAlone PROPERTIES
  ENVIRONMENT LEFT_OUT=${left_out} LABELS package TIMEOUT 600 COST 40)

# Never built here. It puts the file in compile_commands.json, for clang-tidy and editors.
add_library(darpc_package_consumer OBJECT EXCLUDE_FROM_ALL consumer/app.cc)
target_link_libraries(darpc_package_consumer PRIVATE greeter_proto)
