# A program of its own, since it replaces operator new. Sanitizers allocate and make system calls.
if(NOT DARPC_SANITIZE)
  darpc_add_test_objects(darpc_cost_objects cost_test.cc meters.cc)
  add_executable(darpc_cost_tests $<TARGET_OBJECTS:darpc_cost_objects>)
  target_link_libraries(darpc_cost_tests PRIVATE darpc_simnic darpc_test_support GTest::gmock_main)
  add_test(NAME darpc_cost_tests COMMAND darpc_cost_tests --gtest_brief=1)
  set_tests_properties(darpc_cost_tests PROPERTIES TIMEOUT 300)
endif()

# A program of its own, since it wraps functions that every other test calls all the time.
set(store_hooks "")
if(DARPC_SANITIZE MATCHES thread)
  set(store_hooks write1 write2 write4 write8 write16 unaligned_write4 unaligned_write8 memcpy memset)
  foreach(bits 8 32 64)
    foreach(update store exchange fetch_add fetch_sub fetch_and fetch_or compare_exchange_val)
      list(APPEND store_hooks atomic${bits}_${update})
    endforeach()
  endforeach()
  list(TRANSFORM store_hooks PREPEND __tsan_)
  set(wraps_stores ON)
endif()
list(TRANSFORM store_hooks REPLACE ".+" "DARPC_WRAP(\\0)\n" OUTPUT_VARIABLE wrappers)
string(JOIN "" wrappers ${wrappers})
file(CONFIGURE OUTPUT store_hooks.inc CONTENT "${wrappers}")
list(TRANSFORM store_hooks PREPEND LINKER:--wrap= OUTPUT_VARIABLE wrap_options)

add_executable(darpc_sharing_tests sharing_test.cc write_recorder.cc ../../support/simulated_networks.cc)
set_source_files_properties(write_recorder.cc PROPERTIES
  COMPILE_OPTIONS -fno-sanitize=all
  COMPILE_DEFINITIONS DARPC_WRAPS_STORES=$<BOOL:${wraps_stores}>
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
target_link_options(darpc_sharing_tests PRIVATE LINKER:--wrap=pthread_mutex_lock ${wrap_options}
                    $<$<BOOL:${wraps_stores}>:LINKER:--wrap=_Znwm>)
target_link_libraries(darpc_sharing_tests PRIVATE darpc_simnic darpc_test_support GTest::gmock_main)
add_test(NAME darpc_sharing_tests COMMAND darpc_sharing_tests --gtest_brief=1)
set_tests_properties(darpc_sharing_tests PROPERTIES TIMEOUT 300)
