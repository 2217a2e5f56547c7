find_package(GTest REQUIRED)
include_directories(${PROJECT_SOURCE_DIR})

if(DARPC_SANITIZE MATCHES thread AND absl_VERSION VERSION_EQUAL 20220623)
  target_sources(darpc PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/support/tsan_status.cc)
endif()

# The tests run little of this code, and it is slow to optimise with a sanitizer.
if(DARPC_SANITIZE)
  foreach(target darpc-bench darpc_bench_loads darpc_commands darpc_doctor namenode_cli protoc-gen-darpc)
    target_compile_options(${target} PRIVATE -O0)
  endforeach()
endif()

# These stay optimised, because the fuzzers and a benchmark spend their time in them.
foreach(directory protocol/fuzz protocol/harness support/simnic)
  add_subdirectory(${directory})
endforeach()
add_subdirectory(${PROJECT_SOURCE_DIR}/bench/simulated bench/simulated)

# Optimising the tests themselves costs minutes and shows nothing.
add_compile_options(-O0)

darpc_add_proto(darpc_probe_proto support/probe.proto IMPORT_DIRS support)
add_library(darpc_test_support STATIC
  support/certificates.cc support/directories.cc support/network_test.cc support/probe_service.cc)
set_property(SOURCE support/directories.cc PROPERTY COMPILE_DEFINITIONS
  DARPC_TEST_SOURCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}" DARPC_TEST_BUILD_DIR="${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(darpc_test_support PUBLIC darpc_probe_proto darpc::testing absl::strings GTest::gtest)
add_library(darpc_real_networks OBJECT support/real_networks.cc)
target_link_libraries(darpc_real_networks PUBLIC darpc::darpc)

function(darpc_add_test_objects target)
  add_library(${target} OBJECT ${ARGN})
  target_link_libraries(${target} PUBLIC darpc_test_support)
  darpc_compile_by_directory(${target})
endfunction()

foreach(directory
    api/codegen api/conformance api/futures
    compat
    grpc
    namenode
    programs/command programs/common programs/doctor
    project/docs project/package
    protocol
    transports/cost transports/process transports/verbs)
  add_subdirectory(${directory})
endforeach()

# With the real rdma-core. The guest runs the same file for its verbs tests.
add_executable(darpc_tests)
target_link_libraries(darpc_tests PRIVATE
  darpc_futures_tests darpc_codegen_tests darpc_compat_tests darpc_conformance_tests darpc_grpc_tests
  darpc_process_tests darpc_program_tests darpc_protocol_tests darpc_real_networks
  darpc_test_support GTest::gmock_main)

# With the simulated NIC in its place.
add_executable(darpc_simulated_tests support/simulated_networks.cc)
target_link_libraries(darpc_simulated_tests PRIVATE
  darpc_conformance_tests darpc_simnic darpc_simnic_tests darpc_verbs_tests darpc_test_support
  GTest::gmock_main)

# In shards, since most of their time is spent waiting. A long test's COST is roughly its seconds,
# and ctest starts the costliest tests first.
foreach(executable darpc_tests darpc_simulated_tests)
  foreach(shard RANGE 2)
    add_test(NAME ${executable}.${shard} COMMAND ${executable} --gtest_brief=1)
    set_tests_properties(${executable}.${shard} PROPERTIES
      ENVIRONMENT "GTEST_TOTAL_SHARDS=3;GTEST_SHARD_INDEX=${shard}"
      COST 70
      TIMEOUT 900)
  endforeach()
endforeach()

foreach(scheme shm tcp)
  add_test(NAME Bench.ReportsCompletedCalls.${scheme}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/programs/bench/bench_test.sh $<TARGET_FILE_DIR:darpc-bench>
                   ${scheme}://127.0.0.1:0)
  add_test(NAME Examples.Run.${scheme}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/programs/examples/examples_test.sh
                   $<TARGET_FILE_DIR:hello-server> ${scheme}://127.0.0.1:0)
  set_tests_properties(Bench.ReportsCompletedCalls.${scheme} Examples.Run.${scheme}
                       PROPERTIES TIMEOUT 120)
endforeach()
find_package(Python3 3.11 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME Bench.CompareSumsUp
           COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/programs/bench/compare_test.py)
  set_tests_properties(Bench.CompareSumsUp PROPERTIES
    ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/bench TIMEOUT 120)
endif()
add_test(NAME Examples.CacheTest COMMAND cache-test --gtest_brief=1)
add_test(NAME Tools.IncludeCheckBites COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/project/includes/check_includes_test.sh)
add_test(NAME Tools.FailedStepFailsTheRun COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/project/steps/steps_test.sh)
set_tests_properties(Examples.CacheTest Tools.IncludeCheckBites Tools.FailedStepFailsTheRun
                     PROPERTIES TIMEOUT 120)
