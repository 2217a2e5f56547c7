find_package(rapidcheck REQUIRED)

add_executable(namenode_tests
  admission_test.cc
  backup_test.cc
  crash_test.cc
  failover_test.cc
  faulty_disk.cc
  fixture.cc
  history_test.cc
  model.cc
  model_test.cc
  names_test.cc
  registry_test.cc
  replicas_test.cc
  replicator_test.cc
  storage_class_test.cc
  store_test.cc
  writers_test.cc)
darpc_compile_by_directory(namenode_tests)
target_link_libraries(namenode_tests PRIVATE darpc_test_support namenode_server rapidcheck GTest::gmock_main)
add_dependencies(namenode_tests namenode-rpc)

foreach(shard RANGE 1)
  add_test(NAME namenode_tests.${shard} COMMAND namenode_tests --gtest_brief=1)
  set_tests_properties(namenode_tests.${shard} PROPERTIES
    ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard}" COST 50 TIMEOUT 900)
endforeach()
