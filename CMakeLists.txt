cmake_minimum_required(VERSION 3.25)
project(darpc VERSION 0.1.0 DESCRIPTION "Typed calls over RDMA" LANGUAGES CXX)

option(DARPC_BUILD_PROGRAMS "Build the darpc command, the NameNode and the benchmark" ${PROJECT_IS_TOP_LEVEL})
set(DARPC_BUILD_TESTS AUTO CACHE STRING
    "Build the tests and examples: ON, OFF, or AUTO for when their libraries are installed")
option(DARPC_WERROR "Treat warnings as errors" OFF)
option(DARPC_FUZZ "Build the fuzzers; needs Clang and DARPC_SANITIZE=address,undefined" OFF)
set(DARPC_SANITIZE "" CACHE STRING "Sanitizers for -fsanitize, such as address,undefined or thread")

include(GNUInstallDirs)
include(cmake/BuildSettings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/DarpcAddProto.cmake)

add_subdirectory(tools/protoc-gen-darpc)
add_subdirectory(src)
add_subdirectory(integrations/prometheus)
include(cmake/Install.cmake)

if(DARPC_BUILD_PROGRAMS)
  add_subdirectory(tools/program)
  add_subdirectory(tools/darpc)
  add_subdirectory(services/namenode)
  add_subdirectory(bench)
endif()

if(DARPC_BUILD_TESTS STREQUAL AUTO)
  find_package(GTest CONFIG QUIET)
  find_package(rapidcheck QUIET)
  find_path(DARPC_GRPC_PROTO_DIR grpc/testing/test.proto PATHS /usr/share/grpc-proto)
  if(NOT (PROJECT_IS_TOP_LEVEL AND DARPC_BUILD_PROGRAMS AND TARGET GTest::gmock AND rapidcheck_FOUND
          AND DARPC_GRPC_PROTO_DIR))
    message(STATUS "darpc: leaving the tests out; tools/test installs what they need")
    set(DARPC_BUILD_TESTS OFF)
  endif()
endif()

if(DARPC_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
