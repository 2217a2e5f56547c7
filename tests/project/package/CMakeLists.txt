# Each builds projects of its own, with none of this build's sanitizers.
if(NOT DARPC_SANITIZE)
  foreach(route deb fetch install)
    add_test(NAME Package.${route} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${route}_test.sh ${PROJECT_BINARY_DIR})
    set_tests_properties(Package.${route} PROPERTIES
      ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}"
      LABELS package
      SKIP_RETURN_CODE 77
      TIMEOUT 1200)
  endforeach()
endif()

add_test(NAME Package.HeadersStandAlone
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/headers_test.sh ${CMAKE_CXX_COMPILER}
                 "-I$<JOIN:$<TARGET_PROPERTY:darpc,INCLUDE_DIRECTORIES>,;-I>" COMMAND_EXPAND_LISTS)
set_tests_properties(Package.HeadersStandAlone PROPERTIES LABELS package TIMEOUT 600)

# Never built here. It puts the file in compile_commands.json, for clang-tidy and editors.
add_library(darpc_package_consumer OBJECT EXCLUDE_FROM_ALL consumer/app.cc)
target_link_libraries(darpc_package_consumer PRIVATE greeter_proto)
