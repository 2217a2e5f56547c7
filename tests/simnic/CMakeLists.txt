# Object libraries, so that the linker takes these definitions of the ibv_ and rdma_ functions over
# those of rdma-core, and keeps tests that nothing refers to.

add_library(darpc_simnic OBJECT
  address.cc
  breach.cc
  cm_id.cc
  completion_queue.cc
  connection.cc
  device.cc
  memory.cc
  names.cc
  nic.cc
  post.cc
  queue_pair.cc
  routing.cc
  simnic.cc
  traits.cc
  window.cc
  wire.cc)
cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)
target_include_directories(darpc_simnic PUBLIC ${root})
target_link_libraries(darpc_simnic PUBLIC absl::strings GTest::gtest Threads::Threads)

add_library(darpc_simnic_tests OBJECT
  connection_test.cc
  data_path_test.cc
  faults_test.cc
  rig.cc
  rules_test.cc)
target_link_libraries(darpc_simnic_tests PUBLIC darpc_simnic GTest::gmock)

# The files are small and share their headers, so they compile several times faster as one.
set_target_properties(darpc_simnic darpc_simnic_tests PROPERTIES
  UNITY_BUILD ON
  UNITY_BUILD_BATCH_SIZE 0
  UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
