set(flags "")
if(DARPC_SANITIZE)
  set(flags -fsanitize=${DARPC_SANITIZE})
endif()

add_test(NAME Package.InstalledPackageServesAnotherProject
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package_test.sh ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR})
set_tests_properties(Package.InstalledPackageServesAnotherProject PROPERTIES
  ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${flags};CMAKE_GENERATOR=${CMAKE_GENERATOR}"
  LABELS package
  TIMEOUT 600)

# Never built here. It puts the file in compile_commands.json, for clang-tidy and editors.
add_library(darpc_package_consumer OBJECT EXCLUDE_FROM_ALL consumer/app.cc)
target_link_libraries(darpc_package_consumer PRIVATE greeter_proto)
