cmake_minimum_required(VERSION 3.25)
project(darpc VERSION 0.1.0 DESCRIPTION "Typed calls over RDMA" LANGUAGES CXX)

option(DARPC_BUILD_PROGRAMS "Build namenode-rpc, darpc-fs and darpc-bench" ${PROJECT_IS_TOP_LEVEL})
option(DARPC_BUILD_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(DARPC_WERROR "Treat warnings as errors" OFF)
set(DARPC_SANITIZE "" CACHE STRING "Sanitizers for -fsanitize, such as address,undefined or thread")

include(GNUInstallDirs)
include(cmake/BuildSettings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/DarpcAddProto.cmake)

add_subdirectory(src)
add_subdirectory(tools/protoc-gen-darpc)
include(cmake/Install.cmake)

if(DARPC_BUILD_PROGRAMS)
  add_subdirectory(tools/program)
  add_subdirectory(services/namenode)
  add_subdirectory(bench)
endif()

if(DARPC_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
