# That today's code reads what earlier releases sent and stored. The files here never change.
darpc_add_test_objects(darpc_compat_tests protocol_test.cc shm_layout_test.cc transcript.cc)
target_link_libraries(darpc_compat_tests PUBLIC darpc_harness)

add_test(NAME Compat.Store
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/store_test.sh $<TARGET_FILE_DIR:darpc-fs> shm://127.0.0.1:0)
set_tests_properties(Compat.Store PROPERTIES TIMEOUT 300)
