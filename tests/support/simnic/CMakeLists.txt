# Object libraries, so that the linker takes these definitions of the ibv_ and rdma_ functions over
# those of rdma-core, and keeps tests that nothing refers to.

add_library(darpc_simnic OBJECT
  address.cc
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
  violation.cc
  window.cc
  wire.cc)
cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
target_include_directories(darpc_simnic PUBLIC ${root})
target_link_libraries(darpc_simnic PUBLIC absl::strings GTest::gtest Threads::Threads)

add_library(darpc_simnic_tests OBJECT
  connection_pair.cc
  connection_test.cc
  data_path_test.cc
  faults_test.cc
  rules_test.cc)
target_link_libraries(darpc_simnic_tests PUBLIC darpc_simnic GTest::gmock)

darpc_compile_by_directory(darpc_simnic)
darpc_compile_by_directory(darpc_simnic_tests)
target_compile_options(darpc_simnic_tests PRIVATE -O0)
