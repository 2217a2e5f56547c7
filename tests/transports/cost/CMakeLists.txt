# A program of its own, since it replaces operator new. Sanitizers allocate and make system calls.
if(NOT DARPC_SANITIZE)
  darpc_add_test_objects(darpc_cost_objects cost_test.cc meters.cc)
  add_executable(darpc_cost_tests $<TARGET_OBJECTS:darpc_cost_objects>)
  target_link_libraries(darpc_cost_tests PRIVATE darpc_simnic darpc_test_support GTest::gmock_main)
  add_test(NAME darpc_cost_tests COMMAND darpc_cost_tests --gtest_brief=1)
  set_tests_properties(darpc_cost_tests PROPERTIES TIMEOUT 300)
endif()
